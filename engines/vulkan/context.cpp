#include "engines/vulkan/context.h"

#include <algorithm>
#include <cstdlib>
#include <utility>
#include <vector>

#include "engines/vulkan/instance.h"
#include "harness/base/phrase.h"

namespace gradgate::vulkan {
namespace {

template <class Head, class Link>
void chain(Head& head, Link& link) {
  link.pNext = std::exchange(head.pNext, &link);
}

/// Every feature of a device that a compute shader may need, ready to be enabled.
class Features {
 public:
  Features(VkPhysicalDevice physical, std::uint32_t version)
      : offered_(enumerate<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties, physical, nullptr)) {
    extend("VK_KHR_portability_subset");
    auto& features11 = link<VkPhysicalDeviceVulkan11Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, version >= VK_API_VERSION_1_2);
    auto& features12 = link<VkPhysicalDeviceVulkan12Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, version >= VK_API_VERSION_1_2);
    auto& features13 = link<VkPhysicalDeviceVulkan13Features>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, version >= VK_API_VERSION_1_3);
#define WATCH(features, name) watched_.emplace_back(#name, &(features).name)
#define WATCH_BOTH(features, name) WATCH(features, shaderBuffer##name), WATCH(features, shaderShared##name)
#define EXTENSION(name, Type, TYPE) \
  link<VkPhysicalDevice##Type>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE, extend(name))
    WATCH(all.features, shaderInt16);
    WATCH(all.features, shaderInt64);
    WATCH(all.features, shaderFloat64);
    WATCH(features11, storageBuffer16BitAccess);
    WATCH(features11, uniformAndStorageBuffer16BitAccess);
    WATCH(features11, storagePushConstant16);
    WATCH(features11, variablePointersStorageBuffer);
    WATCH(features11, variablePointers);
    WATCH(features12, shaderFloat16);
    WATCH(features12, shaderInt8);
    WATCH(features12, storageBuffer8BitAccess);
    WATCH(features12, uniformAndStorageBuffer8BitAccess);
    WATCH(features12, storagePushConstant8);
    WATCH(features12, shaderBufferInt64Atomics);
    WATCH(features12, shaderSharedInt64Atomics);
    WATCH(features12, bufferDeviceAddress);
    WATCH(features12, vulkanMemoryModel);
    WATCH(features12, vulkanMemoryModelDeviceScope);
    WATCH(features12, runtimeDescriptorArray);
    WATCH(features13, shaderIntegerDotProduct);
    WATCH(features13, subgroupSizeControl);
    auto& atomics = EXTENSION("VK_EXT_shader_atomic_float", ShaderAtomicFloatFeaturesEXT,
                              SHADER_ATOMIC_FLOAT_FEATURES_EXT);
    WATCH_BOTH(atomics, Float32Atomics);
    WATCH_BOTH(atomics, Float32AtomicAdd);
    WATCH_BOTH(atomics, Float64Atomics);
    WATCH_BOTH(atomics, Float64AtomicAdd);
    auto& more = EXTENSION("VK_EXT_shader_atomic_float2", ShaderAtomicFloat2FeaturesEXT,
                           SHADER_ATOMIC_FLOAT_2_FEATURES_EXT);
    WATCH_BOTH(more, Float16Atomics);
    WATCH_BOTH(more, Float16AtomicAdd);
    WATCH_BOTH(more, Float16AtomicMinMax);
    WATCH_BOTH(more, Float32AtomicMinMax);
    WATCH_BOTH(more, Float64AtomicMinMax);
    if (version >= VK_API_VERSION_1_2) {
      WATCH(EXTENSION("VK_KHR_shader_clock", ShaderClockFeaturesKHR, SHADER_CLOCK_FEATURES_KHR),
            shaderSubgroupClock);
      WATCH(EXTENSION("VK_KHR_workgroup_memory_explicit_layout", WorkgroupMemoryExplicitLayoutFeaturesKHR,
                      WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR),
            workgroupMemoryExplicitLayout);
      extend("VK_EXT_shader_subgroup_ballot");
      extend("VK_EXT_shader_subgroup_vote");
      EXTENSION("VK_KHR_shader_subgroup_uniform_control_flow", ShaderSubgroupUniformControlFlowFeaturesKHR,
                SHADER_SUBGROUP_UNIFORM_CONTROL_FLOW_FEATURES_KHR);
#ifdef VK_KHR_shader_float_controls2
      WATCH(EXTENSION("VK_KHR_cooperative_matrix", CooperativeMatrixFeaturesKHR,
                      COOPERATIVE_MATRIX_FEATURES_KHR),
            cooperativeMatrix);
      WATCH(EXTENSION("VK_KHR_shader_subgroup_rotate", ShaderSubgroupRotateFeaturesKHR,
                      SHADER_SUBGROUP_ROTATE_FEATURES_KHR),
            shaderSubgroupRotate);
      WATCH(EXTENSION("VK_KHR_shader_expect_assume", ShaderExpectAssumeFeaturesKHR,
                      SHADER_EXPECT_ASSUME_FEATURES_KHR),
            shaderExpectAssume);
      WATCH(EXTENSION("VK_KHR_shader_float_controls2", ShaderFloatControls2FeaturesKHR,
                      SHADER_FLOAT_CONTROLS_2_FEATURES_KHR),
            shaderFloatControls2);
      EXTENSION("VK_KHR_shader_maximal_reconvergence", ShaderMaximalReconvergenceFeaturesKHR,
                SHADER_MAXIMAL_RECONVERGENCE_FEATURES_KHR);
#endif
#ifdef VK_KHR_shader_bfloat16
      auto& bfloat16 =
          EXTENSION("VK_KHR_shader_bfloat16", ShaderBfloat16FeaturesKHR, SHADER_BFLOAT16_FEATURES_KHR);
      WATCH(bfloat16, shaderBFloat16Type);
      WATCH(bfloat16, shaderBFloat16DotProduct);
      WATCH(bfloat16, shaderBFloat16CooperativeMatrix);
#endif
    }
#undef EXTENSION
#undef WATCH_BOTH
#undef WATCH
    if (version < VK_API_VERSION_1_3) extend("VK_KHR_shader_non_semantic_info");
    vkGetPhysicalDeviceFeatures2(physical, &all);
    // These two cost time, and no shader can tell that they are off.
    features11.protectedMemory = VK_FALSE;
    features12.bufferDeviceAddressCaptureReplay = VK_FALSE;
    for (const auto& [name, flag] : watched_) {
      if (*flag) names.emplace_back(name);
    }
  }

  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  std::vector<const char*> extensions;
  std::vector<std::string> names;

 private:
  bool extend(const char* name) {
    if (!lists(offered_, name)) return false;
    extensions.push_back(name);
    names.emplace_back(name);
    return true;
  }

  /// One that the device lacks stays out of the chain, and so stays zero.
  template <class Link>
  Link& link(VkStructureType type, bool present) {
    const auto made = std::make_shared<Link>(Link{.sType = type});
    links_.push_back(made);
    if (present) chain(all, *made);
    return *made;
  }

  std::vector<VkExtensionProperties> offered_;
  std::vector<std::shared_ptr<void>> links_;
  std::vector<std::pair<const char*, const VkBool32*>> watched_;
};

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
  read_subgroups(chosen.device);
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
  VkPhysicalDeviceFloatControlsProperties floats{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  if (version_ >= VK_API_VERSION_1_2) {
    chain(all, driver);
    chain(all, floats);
  }
  vkGetPhysicalDeviceProperties2(physical, &all);

  description.driver = version_ >= VK_API_VERSION_1_2 ? phrase("{} {}", driver.driverName, driver.driverInfo)
                                                      : phrase("version {}", all.properties.driverVersion);
  const VkPhysicalDeviceLimits& stated = all.properties.limits;
  limits = {.storage_bytes = stated.maxStorageBufferRange,
            .uniform_bytes = stated.maxUniformBufferRange,
            .storage_alignment = stated.minStorageBufferOffsetAlignment,
            .storage_buffers = stated.maxPerStageDescriptorStorageBuffers,
            .push_bytes = stated.maxPushConstantsSize,
            .shared_bytes = stated.maxComputeSharedMemorySize,
            .invocations = stated.maxComputeWorkGroupInvocations,
            .group_size = std::to_array(stated.maxComputeWorkGroupSize),
            .groups = std::to_array(stated.maxComputeWorkGroupCount),
            .preserves_specials = floats.shaderSignedZeroInfNanPreserveFloat32 != 0,
            .uniform_buffers = stated.maxPerStageDescriptorUniformBuffers,
            .spirv_version = version_ >= VK_API_VERSION_1_3   ? 0x10600U
                             : version_ >= VK_API_VERSION_1_2 ? 0x10500U
                                                              : 0x10300U};
#define NOTE(name) \
  if (floats.name##Float16 || floats.name##Float32 || floats.name##Float64) limits.features.insert(#name)
  NOTE(shaderSignedZeroInfNanPreserve);
  NOTE(shaderDenormPreserve);
  NOTE(shaderDenormFlushToZero);
  NOTE(shaderRoundingModeRTE);
  NOTE(shaderRoundingModeRTZ);
#undef NOTE
  uniform_alignment = stated.minUniformBufferOffsetAlignment;
  descriptor_sets = stated.maxBoundDescriptorSets;
  largest_allocation = memory.maxMemoryAllocationSize;
}

void Context::read_subgroups(VkPhysicalDevice physical) {
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceSubgroupProperties subgroups{.sType =
                                                   VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties control{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  chain(all, subgroups);
  if (limits.features.contains("subgroupSizeControl")) chain(all, control);
  vkGetPhysicalDeviceProperties2(physical, &all);
  constexpr std::array by_bit{"BASIC",     "VOTE", "ARITHMETIC", "BALLOT", "SHUFFLE", "SHUFFLE_RELATIVE",
                              "CLUSTERED", "QUAD"};
  for (std::size_t bit = 0; bit < by_bit.size(); ++bit) {
    if ((subgroups.supportedOperations >> bit & 1) != 0)
      limits.features.insert(phrase("VK_SUBGROUP_FEATURE_{}_BIT", by_bit[bit]));
  }
  limits.subgroup_sizes = {subgroups.subgroupSize};
  if ((control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0) return;
  limits.subgroups = control.maxComputeWorkgroupSubgroups;
  for (std::uint32_t size = control.maxSubgroupSize; size >= std::max(control.minSubgroupSize, 1U);
       size /= 2) {
    if (size != subgroups.subgroupSize) limits.subgroup_sizes.push_back(size);
  }
}

void Context::create_device(VkPhysicalDevice physical) {
  const Features features(physical, version_);
  limits.features.insert(features.names.begin(), features.names.end());
  limits.int64 = limits.features.contains("shaderInt64");
  limits.float64 = limits.features.contains("shaderFloat64");
  const std::vector<const char*>& extensions = features.extensions;

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = queue_family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.all,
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
  const VmaAllocatorCreateInfo info{
      .flags = has_addresses() ? VmaAllocatorCreateFlags{VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT} : 0,
      .physicalDevice = physical,
      .device = device,
      .preferredLargeHeapBlockSize = 64 << 20,
      .pVulkanFunctions = &functions,
      .instance = instance(),
      .vulkanApiVersion = std::min(version_, VK_API_VERSION_1_2)};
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
