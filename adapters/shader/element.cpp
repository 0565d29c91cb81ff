#include "adapters/shader/element.h"

#include <algorithm>
#include <cmath>

#include "harness/subject/dlpack.h"

namespace gradgate::shader {
namespace {

DLTensor as_vector(const Element& element, const std::byte* memory, std::int64_t* length) {
  constexpr std::array<std::uint8_t, 4> codes{kDLFloat, kDLBfloat, kDLInt, kDLUInt};
  return {
      .data = const_cast<std::byte*>(memory),
      .device = {kDLCPU, 0},
      .ndim = 1,
      .dtype = {codes[static_cast<std::size_t>(element.kind)], static_cast<std::uint8_t>(element.bits), 1},
      .shape = length};
}

}  // namespace

Dtype Element::dtype() const { return dtype_of(as_vector(*this, nullptr, nullptr)); }

std::string Element::name() const {
  constexpr std::array stems{"float", "bfloat", "int", "uint"};
  return stems[static_cast<std::size_t>(kind)] + std::to_string(bits);
}

std::array<std::int64_t, 2> Element::bounds() const {
  const std::int64_t count = std::int64_t{1} << std::min(bits, 53U);
  const std::int64_t lowest = kind == Kind::signed_integer ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

std::array<double, 3> Element::poisons() const {
  // Both signs, because max and min each hide one; and NaN, which survives a multiplication by zero.
  if (is_float()) return {1021.25, -509.75, NAN};
  // Small, because a shader may loop up to an integer that it reads.
  return {bits == 8 ? 101.0 : 1021.0, 3, 64};
}

Bytes Element::encode(std::span<const double> numbers) const {
  Bytes memory(numbers.size() * bytes());
  Values rounded(numbers.begin(), numbers.end());
  if (!is_float()) round_to(Dtype::integer, rounded);
  std::int64_t length = std::ssize(numbers);
  write_elements(as_vector(*this, memory.data(), &length), 0, rounded);
  return memory;
}

Values Element::decode(std::span<const std::byte> memory) const {
  Values numbers(memory.size() / bytes());
  std::int64_t length = std::ssize(numbers);
  read_elements(as_vector(*this, memory.data(), &length), 0, numbers);
  return numbers;
}

std::span<const Element> elements() {
  using enum Element::Kind;
  static constexpr std::array<Element, 12> all{{{floating, 32},
                                                {floating, 16},
                                                {bfloat, 16},
                                                {floating, 64},
                                                {signed_integer, 8},
                                                {signed_integer, 16},
                                                {signed_integer, 32},
                                                {signed_integer, 64},
                                                {unsigned_integer, 8},
                                                {unsigned_integer, 16},
                                                {unsigned_integer, 32},
                                                {unsigned_integer, 64}}};
  return all;
}

}  // namespace gradgate::shader
