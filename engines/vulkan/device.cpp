// Checks what callers ask of a device, so that the driver never sees an invalid call.
#include "engines/vulkan/device.h"

#include "engines/vulkan/stream.h"
#include "harness/base/phrase.h"

namespace gradgate::vulkan {
namespace {

void check_range(const Buffer& buffer, std::uint64_t offset, std::uint64_t bytes) {
  if (offset > buffer.bytes || bytes > buffer.bytes - offset) {
    throw Error(phrase("bytes {} to {} lie outside a buffer of {}", offset, offset + bytes, buffer.bytes));
  }
}

void check_binding(const Context& context, const Binding& binding, VkDescriptorType type) {
  const bool storage = type == VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
  std::uint64_t bytes = binding.contents.size();
  if (binding.buffer) {
    check_range(*binding.buffer, binding.offset, binding.bytes);
    bytes = binding.bytes > 0 ? binding.bytes : binding.buffer->bytes - binding.offset;
  }
  if (bytes == 0 || (storage && !binding.buffer)) throw Error("a shader's binding was given no memory");
  const std::uint64_t limit = storage ? context.limits.storage_bytes : context.limits.uniform_bytes;
  if (bytes > limit) {
    throw Error(phrase("a tensor of {} bytes is past the binding limit of {}, which is {} bytes", bytes,
                       context.description.device, limit));
  }
  const std::uint64_t alignment = storage ? context.limits.storage_alignment : context.uniform_alignment;
  if (binding.offset % alignment != 0) {
    throw Error(phrase("a binding's offset, {}, is not a multiple of {}", binding.offset, alignment));
  }
}

}  // namespace

struct Device::State {
  std::shared_ptr<Context> context = std::make_shared<Context>();
  Stream stream{context};
};

Device::Device() : state_(std::make_unique<State>()) {}
Device::~Device() = default;

const engines::Description& Device::description() const { return state_->context->description; }
const Limits& Device::limits() const { return state_->context->limits; }

std::shared_ptr<Buffer> Device::allocate(std::uint64_t bytes) {
  try {
    return std::make_shared<Buffer>(state_->context, bytes, Placement::device);
  } catch (const OutOfMemory&) {
    // The open batch may hold buffers that their users have dropped.
    finish();
    return std::make_shared<Buffer>(state_->context, bytes, Placement::device);
  }
}

std::uint64_t Device::address(const Buffer& buffer) const {
  const Context& context = *state_->context;
  if (!context.has_addresses()) throw Error(context.description.device + " lacks bufferDeviceAddress");
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                       .buffer = buffer.handle};
  return context.api.vkGetBufferDeviceAddress(context.device, &info);
}

std::shared_ptr<Pipeline> Device::compile(const PipelineSpec& spec) {
  return std::make_shared<Pipeline>(state_->context, spec);
}

void Device::upload(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset,
                    std::span<const std::byte> bytes) {
  check_range(*buffer, offset, bytes.size());
  state_->stream.upload(buffer, offset, bytes);
}

void Device::download(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset,
                      std::span<std::byte> bytes) {
  check_range(*buffer, offset, bytes.size());
  state_->stream.download(buffer, offset, bytes);
}

void Device::dispatch(const std::shared_ptr<Pipeline>& pipeline, std::span<const Binding> bindings,
                      std::span<const std::byte> push, std::array<std::uint32_t, 3> groups,
                      std::span<const Binding> addressed) {
  if (bindings.size() != pipeline->bindings || push.size() > pipeline->push_bytes) {
    throw Error(phrase("a shader with {} bindings and {} bytes of push constants was given {} and {}",
                       pipeline->bindings, pipeline->push_bytes, bindings.size(), push.size()));
  }
  const Binding* binding = bindings.data();
  for (const Pipeline::Set& set : pipeline->sets) {
    for (const auto& [number, type] : set.shape) check_binding(*state_->context, *binding++, type);
  }
  for (std::size_t axis = 0; axis < groups.size(); ++axis) {
    if (groups[axis] > limits().groups[axis]) {
      throw Error(phrase("{} groups on axis {} are past the device's limit of {}", groups[axis], axis,
                         limits().groups[axis]));
    }
  }
  state_->stream.dispatch(pipeline, bindings, push, groups, addressed);
}

void Device::finish() { state_->stream.finish(); }

engines::Description describe() {
  try {
    return Context().description;
  } catch (const std::runtime_error& error) {
    return {.unavailable = error.what()};
  }
}

}  // namespace gradgate::vulkan
