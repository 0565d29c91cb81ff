// Records commands into batches, with the barriers that they need,
// and submits a batch when its result is wanted.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "engines/vulkan/resources.h"

namespace gradgate::vulkan {

/// The promises are those of Device. After a failed submit, every call fails in the same way.
class Stream {
 public:
  explicit Stream(std::shared_ptr<Context> context);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  void upload(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset, std::span<const std::byte> bytes);
  void download(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset, std::span<std::byte> bytes);
  void dispatch(const std::shared_ptr<Pipeline>& pipeline, std::span<const Binding> bindings,
                std::span<const std::byte> push, std::array<std::uint32_t, 3> groups,
                std::span<const Binding> addressed);
  void finish();

 private:
  /// Descriptor sets of one layout. They are written anew for each dispatch,
  /// which is cheaper than allocating.
  struct SetSupply {
    std::vector<VkDescriptorSet> sets;
    std::size_t used = 0;
  };

  /// Makes sure that a batch is being recorded, with room for a command that stages `bytes`.
  void begin_command(std::uint64_t bytes);
  std::uint64_t stage(std::span<const std::byte> bytes);
  void barrier(VkPipelineStageFlags stages, VkAccessFlags access);
  void order_after_earlier_uses(std::span<const Binding> bindings, std::span<const Binding> addressed = {});
  VkDescriptorSet next_set(const Pipeline::Set& set);
  void bind(const Pipeline& pipeline, std::span<const Binding> bindings);
  VkResult submit_and_wait();

  std::shared_ptr<Context> context_;
  const VolkDeviceTable& api_;
  Buffer uploads_;
  Buffer downloads_;
  VkCommandPool command_pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  VkFence fence_ = VK_NULL_HANDLE;
  std::vector<VkDescriptorPool> descriptor_pools_;
  std::map<VkDescriptorSetLayout, SetSupply> supplies_;
  VkResult failure_ = VK_SUCCESS;
  std::uint64_t barriers_ = 0;
  std::uint64_t batch_ = 1;

  // Of the batch being recorded.
  std::size_t recorded_ = 0;
  std::uint64_t staged_ = 0;
  std::uint64_t held_bytes_ = 0;
  std::vector<std::shared_ptr<const void>> held_;
};

}  // namespace gradgate::vulkan
