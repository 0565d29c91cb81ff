// A Vulkan compute device: buffers, pipelines and one ordered stream of commands. Not thread-safe.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "engines/description.h"
#include "harness/subject/errors.h"

namespace gradgate::vulkan {

/// No driver or no such device, or a limit passed. A device may also throw OutOfMemory and DeviceLost.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Limits {
  std::uint64_t storage_bytes = 0;  ///< Of one binding.
  std::uint64_t uniform_bytes = 0;
  std::uint64_t storage_alignment = 0;  ///< Of a binding's offset.
  std::uint32_t storage_buffers = 0;
  std::uint32_t push_bytes = 0;
  std::uint32_t shared_bytes = 0;
  std::uint32_t invocations = 0;
  std::array<std::uint32_t, 3> group_size{};
  std::array<std::uint32_t, 3> groups{};
  bool int64 = false;
  bool float64 = false;
  bool preserves_specials = false;  ///< Shaders may ask for SignedZeroInfNanPreserve in float32.
  std::uint32_t uniform_buffers = 0;
  std::uint32_t spirv_version = 0;  ///< The newest, as the header of a module has it.
  /// Those that a pipeline can require, or else the device's only one. The usual one is first.
  std::vector<std::uint32_t> subgroup_sizes;
  std::uint32_t subgroups = 0;  ///< Of a work group whose subgroup size is required.
  /// What shaders may use, by Vulkan's names for features, subgroup operations and extensions.
  std::set<std::string, std::less<>> features;
};

/// Device-local memory. Buffers and pipelines may be dropped at any time, even after their device.
struct Buffer;
struct Pipeline;

enum class Descriptor { storage, uniform };

/// A descriptor set, and a binding number within it.
using Location = std::pair<std::uint32_t, std::uint32_t>;

struct PipelineSpec {
  std::span<const std::uint32_t> spirv;
  std::string entry = "main";
  std::map<Location, Descriptor> bindings;
  std::uint32_t push_bytes = 0;
  std::map<std::uint32_t, std::uint32_t> constants;  ///< The bits of specialization constants, by id.
  std::uint32_t subgroup_size = 0;                   ///< One of the device's; 0 leaves it to the driver.
};

struct Binding {
  std::shared_ptr<Buffer> buffer;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;  ///< 0 means up to the end.
  bool written = true;      ///< False saves a barrier between dispatches that only read it.
  /// Instead of a buffer, for a uniform binding: its contents, which are copied at once.
  std::span<const std::byte> contents;
};

class Device {
 public:
  /// Opens the device that the environment variable GRADGATE_DEVICE names by index or by part of its name;
  /// else the best one, a real GPU before lavapipe. Every shader feature that it has is enabled, and accesses
  /// past a binding are harmless (robustBufferAccess).
  Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const engines::Description& description() const;
  const Limits& limits() const;

  /// The contents are undefined.
  std::shared_ptr<Buffer> allocate(std::uint64_t bytes);
  /// Only with the feature bufferDeviceAddress.
  std::uint64_t address(const Buffer& buffer) const;
  std::shared_ptr<Pipeline> compile(const PipelineSpec& spec);

  // Commands take effect in the order of these calls; barriers are put in where they are needed. They are
  // submitted in batches, at the latest by download or finish.
  void upload(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset, std::span<const std::byte> bytes);
  /// `bindings` are in the order of their locations. `addressed` are the buffers that it reaches by address.
  void dispatch(const std::shared_ptr<Pipeline>& pipeline, std::span<const Binding> bindings,
                std::span<const std::byte> push, std::array<std::uint32_t, 3> groups,
                std::span<const Binding> addressed = {});
  void download(const std::shared_ptr<Buffer>& buffer, std::uint64_t offset, std::span<std::byte> bytes);
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Never throws: with no usable device, `unavailable` says why.
engines::Description describe();

}  // namespace gradgate::vulkan
