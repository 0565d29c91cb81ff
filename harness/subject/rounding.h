// Rounding a double to 16 bits, in a way that vectorises.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace gradgate {

struct NarrowFormat {
  double least_normal;
  double largest;
  double coarseness;  ///< Its epsilon over that of a double.

  /// Adding a far larger power of two, and taking it away again, drops all but the leading bits.
  double round(double value) const {
    const double size = std::abs(value);
    const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) & 0x7FF0000000000000);
    const double shifter = std::min(std::max(binade, least_normal), 0x1p128) * coarseness;
    const double rounded = (size + shifter) - shifter;
    return std::copysign(rounded > largest ? INFINITY : rounded, value);
  }
};

inline constexpr NarrowFormat float16_format{0x1p-14, 65504, 0x1p42};
inline constexpr NarrowFormat bfloat16_format{0x1p-126, 0x1.FEp127, 0x1p45};

/// The upper half of a float.
struct Bfloat {
  std::uint16_t bits;

  explicit Bfloat(double value)
      : bits(std::bit_cast<std::uint32_t>(static_cast<float>(bfloat16_format.round(value))) >> 16) {}
  explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

}  // namespace gradgate
