// The engines' kernels, on tensors. Autograd does not see them.
#pragma once

#include "engines/bridge/operators.h"
#include "engines/bridge/storage.h"
#include "engines/kernels.h"

namespace gradgate::bridge {

using engines::Op;

/// An operand of a pointwise operation: a tensor, or a number, as which a 0-dim CPU tensor also counts.
struct Value {
  // All out of line, so that they are optimised even where their caller is not.
  Value();
  Value(const Tensor& value);
  Value(Scalar value);
  Value(double value);
  Value(std::int64_t value);
  Value(int value);
  Value(const Value&);
  ~Value();

  Tensor tensor;  ///< Undefined for a number.
  Scalar number = false;
};

/// The dtype that LibTorch gives to the result of combining these.
at::ScalarType promoted(const Value& a, const Value& b = {}, const Value& c = {});

/// op(a, b, c), broadcast, as `dtype`; in memory it lies as LibTorch's result would.
Tensor map_as(at::ScalarType dtype, Op op, const Value& a, const Value& b = {}, const Value& c = {});
/// The same, in the promoted dtype; or in float32, for an operation on reals.
Tensor map(Op op, const Value& a, const Value& b = {}, const Value& c = {});
Tensor map_into(const Tensor& out, Op op, const Value& a, const Value& b = {}, const Value& c = {});

Tensor choose(const Value& condition, const Value& chosen, const Value& otherwise);

/// 0, 1, 2, ... in row-major order, on the device of `like`.
Tensor positions(at::IntArrayRef sizes, const Tensor& like, at::ScalarType dtype = at::kLong);

/// Folds the axes `dims`, or all if there are none.
Tensor reduce(Op op, const Tensor& self, at::IntArrayRef dims, bool keepdim, at::ScalarType dtype);
Tensor scan(Op op, const Tensor& self, std::int64_t dim, at::ScalarType dtype);

/// The batched product of two 3-d tensors, plus `addend` if that is defined.
/// `b` is cached if it is `weights`.
Tensor multiply_batches(const Tensor& a, const Tensor& b, const Tensor& addend = {}, bool weights = false);

/// As at::gather.
Tensor gather_along(const Tensor& self, std::int64_t dim, const Tensor& index);
/// As at::scatter_, combining with `op`.
Tensor scatter_into(const Tensor& self, std::int64_t dim, const Tensor& index, const Tensor& source, Op op);

/// begin, begin + 1, ... up to but without `end`.
Ints axes(std::int64_t begin, std::int64_t end);
Ints concat(at::IntArrayRef first, at::IntArrayRef second);
/// Shows a vector as a tensor of `rank` axes, of which it is number `axis`.
Tensor along(const Tensor& vector, std::int64_t axis, std::int64_t rank);

}  // namespace gradgate::bridge
