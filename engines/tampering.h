// Faults that can be planted in the engines, to prove that the contracts catch them.
#pragma once

#include <functional>
#include <memory>

#include "engines/kernels.h"

namespace gradgate::engines {

enum class WeightCache {
  packed_panels,      ///< The right operand of a matmul, on `cpu`.
  int8_pack,          ///< Quantised weights.
  transposed_kernel,  ///< A convolution's weights.
};

/// Keeps a fault in every engine, on every thread, for as long as any copy lives.
/// Make it a member of the layer.
using Tampering = std::shared_ptr<const void>;

/// Keys `cache` on the address of the weights alone, so that only a flush refreshes it.
[[nodiscard]] Tampering key_on_address(WeightCache cache);

using Launch = std::function<void(const Kernel&)>;

/// Calls `wrapper` in place of every kernel, with the real launch. Only the newest living wrapper applies.
[[nodiscard]] Tampering wrap_kernels(std::function<void(const Kernel&, const Launch&)> wrapper);

/// For engines: whether a write must leave `cache` alone.
bool keyed_on_address(WeightCache cache);
/// For engines: launches through the wrapper, if there is one.
void launch_wrapped(const Kernel& kernel, const Launch& launch);

}  // namespace gradgate::engines
