// Strided pointwise operations: each row is brought into contiguous blocks of one type, and computed there.
#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "engines/cpu/elements.h"
#include "engines/cpu/fold.h"
#include "engines/cpu/kernels.h"

namespace gradgate::cpu {
namespace {

using namespace engines;
using cpu::apply;

std::int64_t difference(std::int64_t a, std::int64_t b) {
  return static_cast<std::uint64_t>(a) - static_cast<std::uint64_t>(b);
}

std::int64_t integer_formula(Op op, std::int64_t a, std::int64_t b, std::int64_t c) {
  // clang-format off
  switch (op) {
    case Op::copy: case Op::floor: case Op::ceil: case Op::round: case Op::trunc: return a;
    case Op::add: case Op::mul: case Op::maximum: case Op::minimum: return fold(op, a, b);
    case Op::neg: return difference(0, a);
    case Op::abs: return a < 0 ? difference(0, a) : a;
    case Op::sign: return (a > 0) - (a < 0);
    case Op::sub: return difference(a, b);
    case Op::quotient: return b == 0 ? 0 : b == -1 ? difference(0, a) : a / b;
    case Op::fmod: return b == 0 || b == -1 ? 0 : a % b;
    case Op::eq: return a == b;
    case Op::ne: return a != b;
    case Op::lt: return a < b;
    case Op::le: return a <= b;
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::where: return a != 0 ? b : c;
    case Op::mul_add: return fold(Op::add, fold(Op::mul, a, b), c);
    case Op::sub_mul: return fold(Op::mul, difference(a, b), c);
    case Op::gate: return b <= c ? 0 : a;
    default: throw std::logic_error("this operation has no formula for integers");
  }
  // clang-format on
}

void apply(Op op, std::int64_t count, const std::int64_t* a, const std::int64_t* b, const std::int64_t* c,
           std::int64_t* out) {
  for (std::int64_t i = 0; i < count; ++i) out[i] = integer_formula(op, a[i], b[i], c[i]);
}

template <class T>
bool usable_in_place(const View& view) {
  return view.type == (std::is_same_v<T, float> ? Type::float32 : Type::int64) && last_stride(view) == 1;
}

/// `count` values of an operand, from `begin` in the row at `row`: where they lie, or copied into `block`.
template <class T>
const T* fetch(const Operand& operand, std::int64_t row, std::int64_t begin, std::int64_t count,
               std::int64_t position, T* block) {
  if (const auto* view = std::get_if<View>(&operand)) {
    if (usable_in_place<T>(*view)) return first_element<T>(*view) + row + begin;
    load(*view, row + begin * last_stride(*view), last_stride(*view), count, block);
  } else if (const auto* real = std::get_if<float>(&operand)) {
    std::fill_n(block, count, convert<T>(*real));
  } else if (const auto* integer = std::get_if<std::int64_t>(&operand)) {
    std::fill_n(block, count, convert<T>(*integer));
  } else {
    std::iota(block, block + count, position);
  }
  return block;
}

template <class T>
void map_in(const Map& map) {
  const View& out = map.out;
  const int operands = map.operands();
  std::array views{&out, &out, &out, &out};
  for (int i = 0; i < operands; ++i) {
    if (const auto* view = std::get_if<View>(&map.in[i])) views[i + 1] = view;
  }
  std::array<std::array<T, block_size>, 4> blocks;
  std::int64_t position = 0;
  for_each_index(views, out.rank - 1, [&](const auto& at) {
    for (std::int64_t begin = 0; begin < last_size(out); begin += block_size) {
      const std::int64_t count = std::min(block_size, last_size(out) - begin);
      std::array<const T*, 3> in{};
      for (int i = 0; i < 3; ++i) {
        in[i] =
            i < operands ? fetch(map.in[i], at[i + 1], begin, count, position, blocks[i + 1].data()) : in[0];
      }
      if (usable_in_place<T>(out)) {
        apply(map.op, count, in[0], in[1], in[2], first_element<T>(out) + at[0] + begin);
      } else {
        apply(map.op, count, in[0], in[1], in[2], blocks[0].data());
        store(out, at[0] + begin * last_stride(out), last_stride(out), count, blocks[0].data());
      }
      position += count;
    }
  });
}

}  // namespace

void run(const Map& map) {
  if (map.real()) {
    map_in<float>(map);
  } else {
    map_in<std::int64_t>(map);
  }
}

}  // namespace gradgate::cpu
