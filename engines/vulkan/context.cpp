#include "engines/vulkan/context.h"

#include <algorithm>
#include <cstdlib>
#include <format>
#include <utility>
#include <vector>

#include "engines/vulkan/instance.h"

namespace gradgate::vulkan {
namespace {

template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = std::exchange(head.pNext, &link);
}

}  // namespace

Context::Context() {
  const std::vector<Candidate> found = candidates();
  const char* wanted = std::getenv("GRADGATE_DEVICE");
  const Candidate& chosen = choose(found, wanted ? wanted : "");
  description.device = chosen.name;
  for (const Candidate& candidate : found) description.devices.push_back(candidate.name);
  queue_family = chosen.compute_family;
  read_properties(chosen.device);
  create_device(chosen.device);
  create_allocator(chosen.device);
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO};
  check(api.vkCreatePipelineCache(device, &cache, nullptr, &pipeline_cache), "creating the pipeline cache");
}

Context::~Context() {
  for (const auto& [shape, layout] : set_layouts_) api.vkDestroyDescriptorSetLayout(device, layout, nullptr);
  api.vkDestroyPipelineCache(device, pipeline_cache, nullptr);
  vmaDestroyAllocator(allocator);
  api.vkDestroyDevice(device, nullptr);
}

void Context::read_properties(VkPhysicalDevice physical) {
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  vkGetPhysicalDeviceProperties2(physical, &all);
  version_ =
      std::min(newest_version, VK_MAKE_API_VERSION(0, 1, VK_API_VERSION_MINOR(all.properties.apiVersion), 0));
  VkPhysicalDeviceMaintenance3Properties memory{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceDriverProperties driver;
  driver.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES;
  chain(all, memory);
  if (version_ >= VK_API_VERSION_1_2) chain(all, driver);
  vkGetPhysicalDeviceProperties2(physical, &all);

  description.driver = version_ >= VK_API_VERSION_1_2
                           ? std::format("{} {}", driver.driverName, driver.driverInfo)
                           : std::format("version {}", all.properties.driverVersion);
  const VkPhysicalDeviceLimits& stated = all.properties.limits;
  limits = {.storage_bytes = stated.maxStorageBufferRange,
            .uniform_bytes = stated.maxUniformBufferRange,
            .storage_alignment = stated.minStorageBufferOffsetAlignment,
            .storage_buffers = stated.maxPerStageDescriptorStorageBuffers,
            .push_bytes = stated.maxPushConstantsSize,
            .shared_bytes = stated.maxComputeSharedMemorySize,
            .invocations = stated.maxComputeWorkGroupInvocations,
            .group_size = std::to_array(stated.maxComputeWorkGroupSize),
            .groups = std::to_array(stated.maxComputeWorkGroupCount)};
  uniform_alignment = stated.minUniformBufferOffsetAlignment;
  descriptor_sets = stated.maxBoundDescriptorSets;
  largest_allocation = memory.maxMemoryAllocationSize;
}

void Context::create_device(VkPhysicalDevice physical) {
  const auto offered =
      enumerate<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties, physical, nullptr);
  std::vector<const char*> extensions;
  for (const char* name : {"VK_KHR_portability_subset", VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME}) {
    if (lists(offered, name)) extensions.push_back(name);
  }
  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features features11{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features features12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features features13{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT atomics{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  if (version_ >= VK_API_VERSION_1_2) {
    chain(features, features11);
    chain(features, features12);
  }
  if (version_ >= VK_API_VERSION_1_3) chain(features, features13);
  if (lists(offered, VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME)) chain(features, atomics);
  vkGetPhysicalDeviceFeatures2(physical, &features);
  // Users' shaders may need any of the rest. These two cost time, and no shader can tell that they are off.
  features11.protectedMemory = VK_FALSE;
  features12.bufferDeviceAddressCaptureReplay = VK_FALSE;
  limits.int64 = features.features.shaderInt64;
  limits.float64 = features.features.shaderFloat64;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = queue_family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue_info,
                                .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  check(vkCreateDevice(physical, &info, nullptr, &device), "opening " + description.device);
  volkLoadDeviceTable(&api, device);
  api.vkGetDeviceQueue(device, queue_family, 0, &queue);
}

void Context::create_allocator(VkPhysicalDevice physical) {
  VmaVulkanFunctions functions{};
  const VmaAllocatorCreateInfo info{.physicalDevice = physical,
                                    .device = device,
                                    .preferredLargeHeapBlockSize = 64 << 20,
                                    .pVulkanFunctions = &functions,
                                    .instance = instance(),
                                    .vulkanApiVersion = VK_API_VERSION_1_1};
  check(vmaImportVulkanFunctionsFromVolk(&info, &functions), "loading the allocator's functions");
  check(vmaCreateAllocator(&info, &allocator), "creating the allocator");
}

VkDescriptorSetLayout Context::set_layout(const SetShape& shape) {
  VkDescriptorSetLayout& layout = set_layouts_[shape];
  if (layout) return layout;
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (const auto& [number, type] : shape) bindings.push_back({number, type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  const VkDescriptorSetLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                             .bindingCount = static_cast<std::uint32_t>(bindings.size()),
                                             .pBindings = bindings.data()};
  check(api.vkCreateDescriptorSetLayout(device, &info, nullptr, &layout), "creating a descriptor set layout");
  return layout;
}

}  // namespace gradgate::vulkan
