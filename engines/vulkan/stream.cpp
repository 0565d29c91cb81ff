#include "engines/vulkan/stream.h"

#include <algorithm>
#include <limits>
#include <ranges>
#include <utility>

#include "engines/vulkan/instance.h"

namespace gradgate::vulkan {
namespace {

constexpr std::uint64_t staging_bytes = 4 << 20;
/// A batch keeps its buffers alive, and a GPU's watchdog ends one that runs for seconds; so both are bounded.
constexpr std::size_t most_commands = 512;
constexpr std::uint64_t most_held_bytes = 256 << 20;
constexpr std::uint32_t sets_per_pool = 64;

constexpr VkPipelineStageFlags device_stages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags device_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags device_access =
    device_writes | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_UNIFORM_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

}  // namespace

Stream::Stream(std::shared_ptr<Context> context)
    : context_(std::move(context)),
      api_(context_->api),
      uploads_(context_, staging_bytes, Placement::upload),
      downloads_(context_, staging_bytes, Placement::download) {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                     .queueFamilyIndex = context_->queue_family};
  check(api_.vkCreateCommandPool(context_->device, &pool, nullptr, &command_pool_),
        "creating a command pool");
  const VkCommandBufferAllocateInfo buffer{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = command_pool_,
                                           .commandBufferCount = 1};
  check(api_.vkAllocateCommandBuffers(context_->device, &buffer, &commands_), "creating a command buffer");
  const VkFenceCreateInfo fence{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  check(api_.vkCreateFence(context_->device, &fence, nullptr, &fence_), "creating a fence");
}

Stream::~Stream() {
  api_.vkDestroyFence(context_->device, fence_, nullptr);
  api_.vkDestroyCommandPool(context_->device, command_pool_, nullptr);
  for (VkDescriptorPool pool : descriptor_pools_)
    api_.vkDestroyDescriptorPool(context_->device, pool, nullptr);
}

void Stream::begin_command(std::uint64_t bytes) {
  if (failure_ != VK_SUCCESS || recorded_ == most_commands || held_bytes_ > most_held_bytes ||
      staged_ + bytes > staging_bytes) {
    finish();
  }
  if (recorded_ == 0) {
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(api_.vkBeginCommandBuffer(commands_, &info), "beginning a batch");
    barrier(device_stages, device_access);
  }
  ++recorded_;
}

std::uint64_t Stream::stage(std::span<const std::byte> bytes) {
  const std::uint64_t offset = staged_;
  const std::uint64_t alignment = context_->uniform_alignment;
  std::ranges::copy(bytes, uploads_.mapped + offset);
  staged_ += (bytes.size() + alignment - 1) / alignment * alignment;
  return offset;
}

void Stream::barrier(VkPipelineStageFlags stages, VkAccessFlags access) {
  const VkMemoryBarrier memory{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = device_writes, .dstAccessMask = access};
  api_.vkCmdPipelineBarrier(commands_, device_stages, stages, 0, 1, &memory, 0, nullptr, 0, nullptr);
  if (stages == device_stages) ++barriers_;
}

void Stream::order_after_earlier_uses(std::span<const Binding> bindings, std::span<const Binding> addressed) {
  const std::array both{bindings, addressed};
  const bool hazard = std::ranges::any_of(std::views::join(both), [this](const Binding& use) {
    return use.buffer &&
           (use.buffer->written_at == barriers_ || (use.written && use.buffer->read_at == barriers_));
  });
  if (hazard) barrier(device_stages, device_access);
  for (const Binding& use : std::views::join(both)) {
    if (!use.buffer) continue;
    (use.written ? use.buffer->written_at : use.buffer->read_at) = barriers_;
    if (std::exchange(use.buffer->batch, batch_) == batch_) continue;
    held_.push_back(use.buffer);
    held_bytes_ += use.buffer->bytes;
  }
}

void Stream::upload(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset,
                    std::span<const std::byte> bytes) {
  for (std::uint64_t done = 0; done < bytes.size(); done += staging_bytes) {
    const auto part = bytes.subspan(done, std::min(staging_bytes, bytes.size() - done));
    begin_command(part.size());
    order_after_earlier_uses(std::array{Binding{.buffer = buffer, .written = true}});
    const VkBufferCopy region{stage(part), offset + done, part.size()};
    api_.vkCmdCopyBuffer(commands_, uploads_.handle, buffer->handle, 1, &region);
  }
}

void Stream::download(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset,
                      std::span<std::byte> bytes) {
  for (std::uint64_t done = 0; done < bytes.size(); done += staging_bytes) {
    const auto part = bytes.subspan(done, std::min(staging_bytes, bytes.size() - done));
    begin_command(0);
    order_after_earlier_uses(std::array{Binding{.buffer = buffer, .written = false}});
    const VkBufferCopy region{offset + done, 0, part.size()};
    api_.vkCmdCopyBuffer(commands_, buffer->handle, downloads_.handle, 1, &region);
    barrier(VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    finish();
    check(vmaInvalidateAllocation(context_->allocator, downloads_.allocation, 0, part.size()),
          "reading a result");
    std::copy_n(downloads_.mapped, part.size(), part.begin());
  }
}

VkDescriptorSet Stream::next_set(const Pipeline::Set& set) {
  SetSupply& supply = supplies_[set.layout];
  if (supply.used == supply.sets.size()) {
    std::vector<VkDescriptorPoolSize> sizes;
    for (const auto& [number, type] : set.shape) sizes.push_back({type, sets_per_pool});
    const VkDescriptorPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                               .maxSets = sets_per_pool,
                                               .poolSizeCount = static_cast<std::uint32_t>(sizes.size()),
                                               .pPoolSizes = sizes.data()};
    VkDescriptorPool pool = VK_NULL_HANDLE;
    check(api_.vkCreateDescriptorPool(context_->device, &pool_info, nullptr, &pool),
          "creating a descriptor pool");
    descriptor_pools_.push_back(pool);
    const std::vector layouts(sets_per_pool, set.layout);
    const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                           .descriptorPool = pool,
                                           .descriptorSetCount = sets_per_pool,
                                           .pSetLayouts = layouts.data()};
    std::array<VkDescriptorSet, sets_per_pool> added{};
    check(api_.vkAllocateDescriptorSets(context_->device, &info, added.data()), "allocating descriptor sets");
    supply.sets.insert(supply.sets.end(), added.begin(), added.end());
  }
  return supply.sets[supply.used++];
}

void Stream::bind(const Pipeline& pipeline, std::span<const Binding> bindings) {
  std::vector<VkDescriptorBufferInfo> ranges;
  ranges.reserve(bindings.size());
  for (const Binding& use : bindings) {
    if (use.buffer) {
      ranges.push_back({use.buffer->handle, use.offset, use.bytes > 0 ? use.bytes : VK_WHOLE_SIZE});
    } else {
      ranges.push_back({uploads_.handle, stage(use.contents), use.contents.size()});
    }
  }
  const VkDescriptorBufferInfo* range = ranges.data();
  for (std::uint32_t index = 0; index < pipeline.sets.size(); ++index) {
    if (pipeline.sets[index].shape.empty()) continue;
    VkDescriptorSet set = next_set(pipeline.sets[index]);
    std::vector<VkWriteDescriptorSet> writes;
    writes.reserve(bindings.size());
    for (const auto& [number, type] : pipeline.sets[index].shape) {
      writes.push_back({.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                        .dstSet = set,
                        .dstBinding = number,
                        .descriptorCount = 1,
                        .descriptorType = type,
                        .pBufferInfo = range++});
    }
    api_.vkUpdateDescriptorSets(context_->device, writes.size(), writes.data(), 0, nullptr);
    api_.vkCmdBindDescriptorSets(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline.layout, index, 1, &set,
                                 0, nullptr);
  }
}

void Stream::dispatch(const std::shared_ptr<Pipeline>& pipeline, std::span<const Binding> bindings,
                      std::span<const std::byte> push, std::array<std::uint32_t, 3> groups,
                      std::span<const Binding> addressed) {
  std::uint64_t contents = 0;
  for (const Binding& use : bindings) contents += use.contents.size() + context_->uniform_alignment;
  begin_command(contents);
  order_after_earlier_uses(bindings, addressed);
  held_.push_back(pipeline);
  api_.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->handle);
  bind(*pipeline, bindings);
  if (!push.empty()) {
    api_.vkCmdPushConstants(commands_, pipeline->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, push.size(),
                            push.data());
  }
  api_.vkCmdDispatch(commands_, groups[0], groups[1], groups[2]);
}

VkResult Stream::submit_and_wait() {
  const VkSubmitInfo submit{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands_};
  constexpr auto forever = std::numeric_limits<std::uint64_t>::max();
  VkResult result = api_.vkEndCommandBuffer(commands_);
  if (result == VK_SUCCESS) result = vmaFlushAllocation(context_->allocator, uploads_.allocation, 0, staged_);
  if (result == VK_SUCCESS) result = api_.vkQueueSubmit(context_->queue, 1, &submit, fence_);
  if (result == VK_SUCCESS) result = api_.vkWaitForFences(context_->device, 1, &fence_, VK_TRUE, forever);
  if (result == VK_SUCCESS) result = api_.vkResetFences(context_->device, 1, &fence_);
  if (result == VK_SUCCESS) result = api_.vkResetCommandPool(context_->device, command_pool_, 0);
  return result;
}

void Stream::finish() {
  if (recorded_ > 0 && failure_ == VK_SUCCESS) failure_ = submit_and_wait();
  check(failure_, "running a batch of commands");
  ++batch_;
  recorded_ = staged_ = held_bytes_ = 0;
  held_.clear();
  for (auto& [layout, supply] : supplies_) supply.used = 0;
  check_validation();
}

}  // namespace gradgate::vulkan
