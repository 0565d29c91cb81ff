// An open Vulkan device with its allocator. Whatever was made from it shares its ownership.
#pragma once

#include <volk.h>
// VMA must follow volk.
#include <vk_mem_alloc.h>

#include <cstdint>
#include <map>

#include "engines/vulkan/device.h"

namespace gradgate::vulkan {

/// The kind of each binding of one descriptor set, by binding number.
using SetShape = std::map<std::uint32_t, VkDescriptorType>;

struct Context {
  Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Pipelines with the same bindings share a layout, and so share descriptor sets.
  VkDescriptorSetLayout set_layout(const SetShape& shape);

  bool has_addresses() const { return limits.features.contains("bufferDeviceAddress"); }

  engines::Description description;
  Limits limits;
  std::uint64_t uniform_alignment = 0;
  std::uint64_t largest_allocation = 0;
  std::uint32_t descriptor_sets = 0;
  std::uint32_t queue_family = 0;
  VolkDeviceTable api{};
  VkDevice device = VK_NULL_HANDLE;
  VkQueue queue = VK_NULL_HANDLE;
  VmaAllocator allocator = VK_NULL_HANDLE;
  VkPipelineCache pipeline_cache = VK_NULL_HANDLE;

 private:
  void read_properties(VkPhysicalDevice physical);
  void read_subgroups(VkPhysicalDevice physical);
  void create_device(VkPhysicalDevice physical);
  void create_allocator(VkPhysicalDevice physical);

  std::uint32_t version_ = 0;
  std::map<SetShape, VkDescriptorSetLayout> set_layouts_;
};

}  // namespace gradgate::vulkan
