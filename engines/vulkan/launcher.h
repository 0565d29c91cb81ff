// Turns views into the bindings and parameters that every shader of the engine shares (shaders/views.glsl).
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "engines/backend.h"
#include "engines/vulkan/device.h"

namespace gradgate::vulkan {

/// Buffers are sized, and bound from offsets, in multiples of this:
/// the coarsest alignment that Vulkan allows.
inline constexpr std::int64_t binding_alignment = 256;

inline std::int64_t divide_up(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

struct DeviceMemory : engines::Memory {
  std::shared_ptr<Buffer> buffer;
};

enum class Shader { map, reduce, scan, matmul, gather, scatter };

/// One dispatch, of `invocations` along one line.
struct Call {
  Shader shader = Shader::map;
  engines::Op op = engines::Op::copy;  ///< For a map.
  bool real = true;                    ///< Computes in float32 rather than int64.
  std::uint32_t variant = 0;           ///< Specialises the shader; each says how.
  std::int64_t invocations = 0;
  /// The output, which must be a view, and then the inputs.
  std::array<engines::Operand, 4> operands;
  /// Supplies the shape; the output does if this is empty.
  std::optional<engines::View> shape;
  std::array<std::int64_t, 4> arguments{};
  /// For each operand, how far beyond its view an index can reach.
  std::array<std::int64_t, 4> reach{};
  /// Bound, to be written, in place of the last operand.
  std::shared_ptr<Buffer> status;
};

class Launcher {
 public:
  explicit Launcher(Device& device) : device_(device) {}

  void launch(const Call& call);

 private:
  /// The specialization constants, by id.
  using Constants = std::array<std::uint32_t, 6>;

  const std::shared_ptr<Pipeline>& pipeline(const Call& call);

  Device& device_;
  std::map<std::pair<const std::uint32_t*, Constants>, std::shared_ptr<Pipeline>> pipelines_;
};

}  // namespace gradgate::vulkan
