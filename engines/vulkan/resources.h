// Buffers and pipelines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "engines/vulkan/context.h"

namespace gradgate::vulkan {

enum class Placement { device, upload, download };

struct Buffer {
  Buffer(std::shared_ptr<Context> owner, std::uint64_t size, Placement placement);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::shared_ptr<Context> context;
  std::uint64_t bytes;
  VkBuffer handle = VK_NULL_HANDLE;
  VmaAllocation allocation = VK_NULL_HANDLE;
  std::byte* mapped = nullptr;  ///< Null for Placement::device.

  // The stream's count of barriers when a command last read it and wrote it, and the last batch that used it.
  std::uint64_t read_at = 0;
  std::uint64_t written_at = 0;
  std::uint64_t batch = 0;
};

struct Pipeline {
  Pipeline(std::shared_ptr<Context> owner, const PipelineSpec& spec);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  struct Set {
    SetShape shape;
    VkDescriptorSetLayout layout = VK_NULL_HANDLE;
  };

  std::shared_ptr<Context> context;
  std::vector<Set> sets;
  std::size_t bindings;
  std::uint32_t push_bytes;
  VkPipelineLayout layout = VK_NULL_HANDLE;
  VkPipeline handle = VK_NULL_HANDLE;

 private:
  void create_layout(const PipelineSpec& spec);
  VkResult create_pipeline(const PipelineSpec& spec);
};

}  // namespace gradgate::vulkan
