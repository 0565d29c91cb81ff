// The process's one Vulkan instance, and the choice among its devices.
#pragma once

#include <volk.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gradgate::vulkan {

/// The newest version whose features are asked for. Version 1.1 is enough.
inline constexpr std::uint32_t newest_version = VK_API_VERSION_1_3;

/// Throws an Error that says what went wrong while `doing` something, unless `result` is a success.
void check(VkResult result, std::string_view doing);

/// Made at the first call. With GRADGATE_VULKAN_VALIDATION=1 it runs under the validation layer.
VkInstance instance();

/// Throws an Error with what the validation layer has objected to since the last call, if anything.
void check_validation();

/// Runs one of Vulkan's two-call enumerations.
template <class Item, class Function, class... Arguments>
std::vector<Item> enumerate(Function function, Arguments... arguments) {
  std::uint32_t count = 0;
  function(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  function(arguments..., &count, items.data());
  return items;
}

bool lists(const std::vector<VkExtensionProperties>& extensions, std::string_view name);

struct Candidate {
  VkPhysicalDevice device = VK_NULL_HANDLE;
  std::string name;
  VkPhysicalDeviceType type = VK_PHYSICAL_DEVICE_TYPE_OTHER;
  std::uint32_t compute_family = 0;
};

/// The devices that have Vulkan 1.1 and a compute queue.
std::vector<Candidate> candidates();

/// The one that `wanted` names by index or by part of its name, in any case; the most capable if it is empty.
const Candidate& choose(const std::vector<Candidate>& candidates, std::string_view wanted);

}  // namespace gradgate::vulkan
