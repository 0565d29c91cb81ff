#include "engines/vulkan/resources.h"

#include <algorithm>
#include <utility>

#include "engines/vulkan/instance.h"
#include "harness/base/phrase.h"

namespace gradgate::vulkan {

Buffer::Buffer(std::shared_ptr<Context> owner, std::uint64_t size, Placement placement)
    : context(std::move(owner)), bytes(std::max<std::uint64_t>(size, 4)) {
  if (bytes > context->largest_allocation) {
    throw Error(phrase("out of device memory: {} bytes were asked for, and {} allocates at most {} at once",
                       bytes, context->description.device, context->largest_allocation));
  }
  VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                          .size = bytes,
                          .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (context->has_addresses()) info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  VmaAllocationCreateInfo where{.usage = VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE};
  if (placement != Placement::device) {
    where.usage = VMA_MEMORY_USAGE_AUTO_PREFER_HOST;
    where.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT;
    where.flags |= placement == Placement::upload ? VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
                                                  : VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
  }
  VmaAllocationInfo made{};
  check(vmaCreateBuffer(context->allocator, &info, &where, &handle, &allocation, &made),
        phrase("allocating {} bytes", bytes));
  mapped = static_cast<std::byte*>(made.pMappedData);
}

Buffer::~Buffer() { vmaDestroyBuffer(context->allocator, handle, allocation); }

Pipeline::Pipeline(std::shared_ptr<Context> owner, const PipelineSpec& spec)
    : context(std::move(owner)), bindings(spec.bindings.size()), push_bytes(spec.push_bytes) {
  create_layout(spec);
  const VkResult result = create_pipeline(spec);
  if (result != VK_SUCCESS) context->api.vkDestroyPipelineLayout(context->device, layout, nullptr);
  check(result, "compiling a shader");
}

Pipeline::~Pipeline() {
  context->api.vkDestroyPipeline(context->device, handle, nullptr);
  context->api.vkDestroyPipelineLayout(context->device, layout, nullptr);
}

void Pipeline::create_layout(const PipelineSpec& spec) {
  if (push_bytes > context->limits.push_bytes) {
    throw Error(phrase("a shader has {} bytes of push constants, past the device's limit of {}", push_bytes,
                       context->limits.push_bytes));
  }
  for (const auto& [location, descriptor] : spec.bindings) {
    const auto [set, number] = location;
    if (set >= context->descriptor_sets) {
      throw Error(
          phrase("a shader uses descriptor set {}, and the device has {}", set, context->descriptor_sets));
    }
    sets.resize(set + 1);
    sets[set].shape[number] = descriptor == Descriptor::storage ? VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
                                                                : VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
  }
  std::vector<VkDescriptorSetLayout> layouts;
  for (Set& set : sets) {
    set.layout = context->set_layout(set.shape);
    layouts.push_back(set.layout);
  }
  const VkPushConstantRange push{VK_SHADER_STAGE_COMPUTE_BIT, 0, push_bytes};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .setLayoutCount = static_cast<std::uint32_t>(layouts.size()),
                                        .pSetLayouts = layouts.data(),
                                        .pushConstantRangeCount = push_bytes > 0 ? 1U : 0U,
                                        .pPushConstantRanges = &push};
  check(context->api.vkCreatePipelineLayout(context->device, &info, nullptr, &layout),
        "creating a pipeline layout");
}

VkResult Pipeline::create_pipeline(const PipelineSpec& spec) {
  const VkShaderModuleCreateInfo code{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = spec.spirv.size_bytes(),
                                      .pCode = spec.spirv.data()};
  VkShaderModule module = VK_NULL_HANDLE;
  VkResult result = context->api.vkCreateShaderModule(context->device, &code, nullptr, &module);
  if (result != VK_SUCCESS) return result;

  std::vector<VkSpecializationMapEntry> entries;
  std::vector<std::uint32_t> values;
  for (const auto& [id, bits] : spec.constants) {
    entries.push_back({id, static_cast<std::uint32_t>(values.size() * sizeof bits), sizeof bits});
    values.push_back(bits);
  }
  const VkSpecializationInfo constants{static_cast<std::uint32_t>(entries.size()), entries.data(),
                                       std::span(values).size_bytes(), values.data()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo size{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = spec.subgroup_size};
  const bool sized = spec.subgroup_size != 0 && context->limits.subgroup_sizes.size() > 1;
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = sized ? &size : nullptr,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module,
                .pName = spec.entry.c_str(),
                .pSpecializationInfo = &constants},
      .layout = layout};
  result = context->api.vkCreateComputePipelines(context->device, context->pipeline_cache, 1, &info, nullptr,
                                                 &handle);
  context->api.vkDestroyShaderModule(context->device, module, nullptr);
  return result;
}

}  // namespace gradgate::vulkan
