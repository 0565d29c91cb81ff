// Contiguous numbers in host memory, in the types that large tensors have. A model outgrows every cache, so
// each pass over it reads and writes these types directly, and never a copy in doubles.
#pragma once

#include <cstdint>
#include <span>
#include <variant>

#include "harness/subject/rounding.h"
#include "harness/subject/slot.h"

namespace gradgate {

using Numbers = std::variant<std::span<const double>, std::span<const float>, std::span<const Bfloat>>;
/// Numbers that can be written.
using MutableNumbers = std::variant<std::span<double>, std::span<float>, std::span<Bfloat>>;

inline Numbers numbers_in(const MutableNumbers& cells) {
  return std::visit([]<class T>(std::span<T> span) { return Numbers(std::span<const T>(span)); }, cells);
}

template <class... Spans>
std::int64_t count_of(const std::variant<Spans...>& numbers) {
  return std::visit([](auto span) { return std::ssize(span); }, numbers);
}

template <class... Spans>
std::variant<Spans...> part_of(const std::variant<Spans...>& numbers, Range range) {
  return std::visit(
      [=](auto span) { return std::variant<Spans...>(span.subspan(range.begin, range.size())); }, numbers);
}

Dtype dtype_of(const MutableNumbers& cells);

/// Rounds to the type of `into`, which is as long.
void convert(const Numbers& numbers, const MutableNumbers& into);

/// Whether they would have the same bits as doubles.
bool same_bits(const Numbers& left, const Numbers& right);

/// The bytes of the narrowest of the three types that holds all of them exactly.
std::size_t least_width(const Numbers& numbers);

}  // namespace gradgate
