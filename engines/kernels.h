// The kernel interface: all that an engine computes. Every other operator is composed from these.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "engines/view.h"

namespace gradgate::engines {

enum class Op {
#define OP(name, operands, domain) name,
#include "engines/ops.def"
#undef OP
};

/// Whether `op` has no formula for integers.
bool real_only(Op op);

/// Stands for each output element's row-major position.
struct Position {};

using Operand = std::variant<std::int64_t, float, View, Position>;

/// out = op(in...), with inputs broadcast to `out`. An input may be `out` itself,
/// but not overlap it otherwise.
struct Map {
  Op op = Op::copy;
  View out;
  std::array<Operand, 3> in;

  int operands() const;
  /// Whether it computes in float32, as it does if any operand is a float or `op` knows no integers.
  bool real() const;
};

/// Folds the last `axes` axes of `in` with add, mul, maximum or minimum. `out` has the shape of the others.
struct Reduce {
  Op op = Op::add;
  View out;
  View in;
  int axes = 1;
};

/// The running fold along the last axis, with the operations of Reduce.
struct Scan {
  Op op = Op::add;
  View out;
  View in;
};

/// out[batch, m, n] = a[batch, m, k] × b[batch, k, n] + addend, in float32; `b` may also be int8.
struct Matmul {
  View out;
  View a;
  View b;
  std::optional<View> addend;  ///< Broadcast to `out`, which it may be.
  bool weights = false;  ///< `b` is likely to be used again unchanged, so that packing it is worth keeping.
};

/// The axis that an index selects along. An index outside [0, size) touches nothing and is an error, which an
/// engine that works asynchronously reports at the next read.
struct IndexedAxis {
  std::int64_t size = 0;
  std::int64_t stride = 0;
};

/// out[i] = the element `index[i]` steps along `axis` from in[i]. All three have one shape; `index` is int64.
struct Gather {
  View out;
  View in;
  View index;
  IndexedAxis axis;
};

/// The reverse of Gather: combines in[i] into the element `index[i]` steps along `axis` from out[i], with
/// copy or an operation of Reduce.
/// Only elements that differ in the last axis alone may meet; they do so in order.
struct Scatter {
  Op op = Op::add;
  View out;
  View in;
  View index;
  IndexedAxis axis;
};

using Kernel = std::variant<Map, Reduce, Scan, Matmul, Gather, Scatter>;

/// What a fold with `op` starts from.
float real_identity(Op op);
std::int64_t integer_identity(Op op);

}  // namespace gradgate::engines
