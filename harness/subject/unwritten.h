// The NaN with which an adapter fills memory that a layer has allocated, and not yet written.
#pragma once

#include <bit>
#include <cstdint>

namespace gradgate {

/// Its payload survives conversion to float32, and most arithmetic on a CPU.
inline constexpr auto unwritten_nan = std::bit_cast<double>(std::uint64_t{0x7FFDA} << 44U);

inline bool is_unwritten(double value) {
  return std::bit_cast<std::uint64_t>(value) << 1U == std::bit_cast<std::uint64_t>(unwritten_nan) << 1U;
}

}  // namespace gradgate
