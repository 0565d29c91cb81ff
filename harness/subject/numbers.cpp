#include "harness/subject/numbers.h"

#include <array>
#include <cstring>

#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

template <class T>
std::uint64_t bits_of(T number) {
  return std::bit_cast<std::uint64_t>(static_cast<double>(number));
}

template <class T>
std::size_t least_width_of(std::span<const T> numbers) {
  return vectorised([=] {
    std::uint64_t lost = 0;
    std::uint32_t bits = 0;
    for (const T number : numbers) {
      const auto narrowed = static_cast<float>(static_cast<double>(number));
      if constexpr (sizeof(T) > sizeof(float)) lost |= bits_of(narrowed) ^ bits_of(number);
      bits |= std::bit_cast<std::uint32_t>(narrowed);
    }
    return lost != 0 ? sizeof(double) : (bits & 0xFFFF) != 0 ? sizeof(float) : sizeof(Bfloat);
  });
}

}  // namespace

Dtype dtype_of(const MutableNumbers& cells) {
  return std::array{Dtype::float64, Dtype::float32, Dtype::bfloat16}.at(cells.index());
}

void convert(const Numbers& numbers, const MutableNumbers& into) {
  const auto copy = []<class From, class To>(std::span<const From> from, std::span<To> to) {
    if constexpr (std::is_same_v<From, To>) {
      std::ranges::copy(from, to.begin());
    } else {
      vectorised([=] {
        for (std::size_t i = 0; i < to.size(); ++i) to[i] = static_cast<To>(static_cast<double>(from[i]));
      });
    }
  };
  std::visit(copy, numbers, into);
}

bool same_bits(const Numbers& left, const Numbers& right) {
  const auto same = []<class One, class Other>(std::span<const One> one, std::span<const Other> other) {
    if (one.size() != other.size()) return false;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): bits are what is meant.
    if (std::is_same_v<One, Other> &&
        (one.empty() || std::memcmp(one.data(), other.data(), one.size_bytes()) == 0))
      return true;
    return vectorised([=] {
      std::uint64_t differing = 0;
      for (std::size_t i = 0; i < one.size(); ++i) differing |= bits_of(one[i]) ^ bits_of(other[i]);
      return differing == 0;
    });
  };
  return std::visit(same, left, right);
}

std::size_t least_width(const Numbers& numbers) {
  const auto width = []<class T>(std::span<const T> all) {
    // Most tensors show in their first few numbers that they need their own type.
    const bool own = least_width_of(all.first(std::min<std::size_t>(all.size(), 64))) == sizeof(T);
    return own ? sizeof(T) : least_width_of(all);
  };
  return std::visit(width, numbers);
}

}  // namespace gradgate
