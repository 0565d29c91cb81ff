#include "engines/vulkan/instance.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>

#include "engines/vulkan/device.h"
#include "harness/base/phrase.h"

namespace gradgate::vulkan {
namespace {

constexpr const char* validation_layer = "VK_LAYER_KHRONOS_validation";
constexpr const char* driver_advice =
    "Install your GPU's driver, or lavapipe (conda-forge's mesa-lavapipe, Debian's mesa-vulkan-drivers)";

std::mutex objections_mutex;
std::string objections;

VkBool32 record_objection(VkDebugUtilsMessageSeverityFlagBitsEXT, VkDebugUtilsMessageTypeFlagsEXT,
                          const VkDebugUtilsMessengerCallbackDataEXT* data, void*) {
  const std::scoped_lock lock(objections_mutex);
  if (objections.empty()) objections = phrase("{}: {}", data->pMessageIdName, data->pMessage);
  return VK_FALSE;
}

/// conda's loader does not search the folders where conda's own drivers and layers put their manifests.
void add_beside_loader(const char* variable, const char* folder) {
  Dl_info loader{};
  if (dladdr(reinterpret_cast<void*>(vkGetInstanceProcAddr), &loader) == 0) return;
  const auto prefix = std::filesystem::weakly_canonical(loader.dli_fname).parent_path().parent_path();
  const std::string path = prefix / "share" / "vulkan" / folder;
  const char* present = std::getenv(variable);
  if (!std::filesystem::exists(path) ||
      (present && std::string_view(present).find(path) != std::string::npos))
    return;
  setenv(variable, (present ? phrase("{}:{}", present, path) : path).c_str(), 1);
}

/// The variable through which the user has replaced the search for drivers, if any.
const char* driver_override() {
  for (const char* variable : {"VK_DRIVER_FILES", "VK_ICD_FILENAMES"}) {
    if (std::getenv(variable)) return variable;
  }
  return nullptr;
}

Error no_driver() {
  if (const char* variable = driver_override()) {
    return Error(phrase("found no usable Vulkan driver in {}=\"{}\". Correct that variable or unset it",
                        variable, std::getenv(variable)));
  }
  return Error(phrase("found no usable Vulkan driver. {}", driver_advice));
}

void listen_to_validation(VkInstance created) {
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = record_objection};
  static VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  check(vkCreateDebugUtilsMessengerEXT(created, &info, nullptr, &messenger),
        "listening to the validation layer");
}

VkInstance create_instance() {
  if (volkInitialize() != VK_SUCCESS) {
    throw Error("found no Vulkan loader. Install conda-forge's libvulkan-loader or Debian's libvulkan1");
  }
  if (!driver_override()) add_beside_loader("VK_ADD_DRIVER_FILES", "icd.d");
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pApplicationName = "gradgate",
                                      .apiVersion = newest_version};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                            .pApplicationInfo = &application};
  std::vector<const char*> extensions;
  if (lists(enumerate<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr),
            VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
    extensions.push_back(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    info.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
  }
  const char* validation = std::getenv("GRADGATE_VULKAN_VALIDATION");
  const bool validate = validation && std::string_view(validation) == "1";
  if (validate) {
    add_beside_loader("VK_ADD_LAYER_PATH", "explicit_layer.d");
    setenv("VK_KHRONOS_VALIDATION_VALIDATE_SYNC", "true", 1);
    setenv("VK_KHRONOS_VALIDATION_SYNCVAL_SHADER_ACCESSES_HEURISTIC", "true", 1);
    extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    info.enabledLayerCount = 1;
    info.ppEnabledLayerNames = &validation_layer;
  }
  info.enabledExtensionCount = extensions.size();
  info.ppEnabledExtensionNames = extensions.data();

  VkInstance created = VK_NULL_HANDLE;
  const VkResult result = vkCreateInstance(&info, nullptr, &created);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw no_driver();
  if (result == VK_ERROR_LAYER_NOT_PRESENT) {
    throw Error(
        "a Vulkan layer that was asked for is missing; for validation, install vulkan-validation-layers");
  }
  check(result, "starting Vulkan");
  volkLoadInstanceOnly(created);
  if (validate) listen_to_validation(created);
  return created;
}

int preference(const Candidate& candidate) {
  constexpr std::array best_first{VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU,
                                  VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU, VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
                                  VK_PHYSICAL_DEVICE_TYPE_CPU};
  return std::ranges::find(best_first, candidate.type) - best_first.begin();
}

bool contains_in_any_case(std::string_view text, std::string_view part) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(text, part, {}, lower, lower).empty();
}

}  // namespace

void check(VkResult result, std::string_view doing) {
  if (result >= VK_SUCCESS) return;
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY)
    throw OutOfMemory(phrase("out of device memory while {}", doing));
  if (result == VK_ERROR_OUT_OF_HOST_MEMORY) throw OutOfMemory(phrase("out of host memory while {}", doing));
  if (result == VK_ERROR_DEVICE_LOST) {
    throw DeviceLost(
        phrase("the Vulkan device was lost while {}: a shader faulted or ran too long, or the driver "
               "was reset. All that it held is gone",
               doing));
  }
  throw Error(phrase("Vulkan failed with VkResult {} while {}", static_cast<int>(result), doing));
}

VkInstance instance() {
  static VkInstance created = create_instance();
  return created;
}

void check_validation() {
  const std::scoped_lock lock(objections_mutex);
  if (!objections.empty()) throw Error("the validation layer objects: " + std::exchange(objections, {}));
}

bool lists(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions,
                             [&](const auto& extension) { return extension.extensionName == name; });
}

std::vector<Candidate> candidates() {
  VkInstance opened = instance();
  std::vector<Candidate> found;
  for (VkPhysicalDevice device : enumerate<VkPhysicalDevice>(vkEnumeratePhysicalDevices, opened)) {
    VkPhysicalDeviceProperties properties;
    vkGetPhysicalDeviceProperties(device, &properties);
    const auto families =
        enumerate<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, device);
    const auto compute = std::ranges::find_if(
        families, [](const auto& family) { return family.queueFlags & VK_QUEUE_COMPUTE_BIT; });
    if (properties.apiVersion < VK_API_VERSION_1_1 || compute == families.end()) continue;
    found.push_back({device, properties.deviceName, properties.deviceType,
                     static_cast<std::uint32_t>(compute - families.begin())});
  }
  return found;
}

const Candidate& choose(const std::vector<Candidate>& candidates, std::string_view wanted) {
  if (candidates.empty()) throw no_driver();
  if (wanted.empty()) return *std::ranges::min_element(candidates, {}, preference);
  // One or two digits are an index; more are a model number.
  const bool index = wanted.size() <= 2 && wanted.find_first_not_of("0123456789") == std::string_view::npos;
  std::string choices;
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (index ? wanted == std::to_string(i) : contains_in_any_case(candidates[i].name, wanted))
      return candidates[i];
    choices += phrase("{}{}: {}", i == 0 ? "" : "; ", i, candidates[i].name);
  }
  throw Error(phrase("no Vulkan device matches \"{}\". The devices are {}", wanted, choices));
}

}  // namespace gradgate::vulkan
