// The types of number that a tensor may hold, and their bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "harness/subject/slot.h"

namespace gradgate::shader {

using Bytes = std::vector<std::byte>;

struct Element {
  enum class Kind { floating, bfloat, signed_integer, unsigned_integer };
  Kind kind = Kind::floating;
  std::uint32_t bits = 32;

  bool operator==(const Element&) const = default;
  bool is_float() const { return kind == Kind::floating || kind == Kind::bfloat; }
  std::uint32_t bytes() const { return bits / 8; }
  Dtype dtype() const;
  /// As a manifest spells it.
  std::string name() const;
  /// Of an integer type, as far as a double holds it exactly.
  std::array<std::int64_t, 2> bounds() const;
  /// Numbers for memory that a correct program never reads.
  std::array<double, 3> poisons() const;

  Bytes encode(std::span<const double> numbers) const;
  Values decode(std::span<const std::byte> memory) const;
};

/// Every type that a manifest may name.
std::span<const Element> elements();

}  // namespace gradgate::shader
