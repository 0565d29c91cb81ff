#include "engines/bridge/primitives.h"

#include <ATen/ExpandUtils.h>
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/native/TypeProperties.h>

#include <numeric>

#include "engines/bridge/bridge.h"
#include "engines/packs.h"

namespace gradgate::bridge {
namespace {

using engines::View;

engines::Operand operand(const Value& value) {
  if (value.tensor.defined()) return view_of(value.tensor);
  if (value.number.isComplex()) throw Declined();
  if (value.number.isFloatingPoint()) return static_cast<float>(value.number.toDouble());
  return value.number.toLong();
}

template <class Kernel>
void launch(const Kernel& kernel) {
  kernel.out.buffer->engine().launch(kernel);
}

/// Kernels read and write in no set order, so an input in the output's storage is copied first.
Tensor apart_from(const Tensor& out, const Tensor& input) {
  return input.is_alias_of(out) ? input.clone() : input;
}

/// The same for a pointwise kernel, which may well read an element and then write that very one.
Value apart_from(const Tensor& out, const Value& input) {
  const Tensor& tensor = input.tensor;
  if (!tensor.defined() || !tensor.is_alias_of(out) || view_of(tensor) == view_of(out)) return input;
  const Tensor copy = new_tensor(tensor.device(), tensor.scalar_type(), tensor.sizes());
  return map_into(copy, Op::copy, tensor);
}

/// A 0-dim tensor counts as one element along its axis 0.
View with_an_axis(const Tensor& tensor) {
  View view = view_of(tensor);
  if (view.rank == 0) view.append(1, 1);
  return view;
}

/// The part of `tensor` that has the shape of `index`. Only along `free_axis` may the index be the larger.
View under_index(const Tensor& tensor, const View& index, int free_axis) {
  View view = with_an_axis(tensor);
  TORCH_CHECK(view.rank == index.rank, "Index tensor must have the same number of dimensions as the tensor");
  for (int axis = 0; axis < view.rank; ++axis) {
    TORCH_CHECK(axis == free_axis || index.shape[axis] <= view.shape[axis], "an index of size ",
                index.shape[axis], " on axis ", axis, " is larger than a tensor of shape ", tensor.sizes());
  }
  view.shape = index.shape;
  if (free_axis >= 0) view.strides[free_axis] = 0;
  return view;
}

engines::IndexedAxis indexed_axis(const Tensor& tensor, int axis) {
  const View view = with_an_axis(tensor);
  return {view.shape[axis], view.strides[axis]};
}

Tensor as_int64(const Tensor& index) {
  TORCH_CHECK(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt,
              "an index must be int64 or int32, not ", index.scalar_type());
  return index.to(at::kLong);
}

}  // namespace

Value::Value() = default;
Value::Value(Scalar value) : number(std::move(value)) {}
Value::Value(double value) : number(value) {}
Value::Value(std::int64_t value) : number(value) {}
Value::Value(int value) : number(value) {}
Value::Value(const Value&) = default;
Value::~Value() = default;

Value::Value(const Tensor& value) {
  if (value.is_cpu() && value.dim() == 0) {
    number = value.item();
  } else {
    tensor = value;
  }
}

at::ScalarType promoted(const Value& a, const Value& b, const Value& c) {
  at::native::ResultTypeState state;
  for (const Value* value : {&a, &b, &c}) {
    state = value->tensor.defined() ? at::native::update_result_type_state(value->tensor, state)
                                    : at::native::update_result_type_state(value->number, state);
  }
  return at::native::result_type(state);
}

Tensor map_as(at::ScalarType dtype, Op op, const Value& a, const Value& b, const Value& c) {
  const Tensor* largest = nullptr;
  at::DimVector sizes;
  for (const Value* value : {&a, &b, &c}) {
    const Tensor& tensor = value->tensor;
    if (!tensor.defined()) continue;
    sizes = largest ? at::infer_size_dimvector(sizes, tensor.sizes()) : at::DimVector(tensor.sizes());
    if (!largest || tensor.numel() > largest->numel()) largest = &tensor;
  }
  if (!largest) throw Declined();
  // Random draws follow the order of memory,
  // so a dropout after this sees the layout that it would on the CPU.
  const bool permuted = !largest->is_contiguous() && largest->sizes() == at::IntArrayRef(sizes);
  const Ints strides = permuted ? at::infer_dense_strides(sizes, largest->strides()) : Ints();
  Tensor out = new_tensor(largest->device(), dtype, sizes, strides);
  launch(engines::Map{op, view_of(out), {operand(a), operand(b), operand(c)}});
  return out;
}

Tensor map(Op op, const Value& a, const Value& b, const Value& c) {
  return map_as(engines::real_only(op) ? at::kFloat : promoted(a, b, c), op, a, b, c);
}

Tensor map_into(const Tensor& out, Op op, const Value& a, const Value& b, const Value& c) {
  const std::array inputs{apart_from(out, a), apart_from(out, b), apart_from(out, c)};
  launch(engines::Map{op, view_of(out), {operand(inputs[0]), operand(inputs[1]), operand(inputs[2])}});
  return out;
}

Tensor choose(const Value& condition, const Value& chosen, const Value& otherwise) {
  return map_as(promoted(chosen, otherwise), Op::where, condition, chosen, otherwise);
}

Tensor positions(at::IntArrayRef sizes, const Tensor& like, at::ScalarType dtype) {
  Tensor out = new_tensor(like.device(), dtype, sizes);
  launch(engines::Map{Op::copy, view_of(out), {engines::Position()}});
  return out;
}

Tensor reduce(Op op, const Tensor& self, at::IntArrayRef dims, bool keepdim, at::ScalarType dtype) {
  const auto listed = at::dim_list_to_bitset(dims, self.dim());
  const View whole = view_of(self);
  View kept = whole.axes(0, 0);
  View folded = kept;
  at::DimVector sizes;
  for (int axis = 0; axis < whole.rank; ++axis) {
    const bool fold = dims.empty() || listed[axis];
    (fold ? folded : kept).append(whole.shape[axis], whole.strides[axis]);
    if (!fold || keepdim) sizes.push_back(fold ? 1 : whole.shape[axis]);
  }
  TORCH_CHECK(folded.count() > 0 || op == Op::add || op == Op::mul,
              "an empty axis has no maximum or minimum");
  Tensor out = new_tensor(self.device(), dtype, sizes);
  const View flat = view_of(out);
  View in = kept;
  for (int axis = 0; axis < folded.rank; ++axis) in.append(folded.shape[axis], folded.strides[axis]);
  launch(engines::Reduce{op, dense_view(flat.buffer, flat.type, kept), in, folded.rank});
  return out;
}

Tensor scan(Op op, const Tensor& self, std::int64_t dim, at::ScalarType dtype) {
  Tensor out = new_tensor(self.device(), dtype, self.sizes());
  const View in = with_an_axis(self);
  const int axis = at::maybe_wrap_dim(dim, in.rank);
  launch(
      engines::Scan{op, with_an_axis(out).transposed(axis, in.rank - 1), in.transposed(axis, in.rank - 1)});
  return out;
}

Tensor multiply_batches(const Tensor& a, const Tensor& b, const Tensor& addend, bool weights) {
  TORCH_CHECK(a.dim() == 3 && b.dim() == 3 && a.size(0) == b.size(0) && a.size(2) == b.size(1),
              "batches of matrices ", a.sizes(), " and ", b.sizes(), " cannot be multiplied");
  for (const Tensor* factor : {&a, &b, &addend}) {
    if (factor->defined() && factor->scalar_type() != at::kFloat) throw Declined();
  }
  Tensor out = new_tensor(a.device(), at::kFloat, {a.size(0), a.size(1), b.size(2)});
  engines::Matmul product{.out = view_of(out), .a = view_of(a), .b = view_of(b), .weights = weights};
  if (addend.defined()) product.addend = view_of(addend);
  if (weights && Int8Weights::enabled()) {
    engines::launch_with_int8_pack(product);
  } else {
    launch(product);
  }
  return out;
}

Tensor gather_along(const Tensor& self, std::int64_t dim, const Tensor& index) {
  const int axis = at::maybe_wrap_dim(dim, self.dim());
  Tensor out = new_tensor(self.device(), self.scalar_type(), index.sizes());
  if (index.numel() == 0) return out;
  const Tensor wide = as_int64(index);
  const View indices = with_an_axis(wide);
  launch(engines::Gather{with_an_axis(out), under_index(self, indices, axis), indices,
                         indexed_axis(self, axis)});
  return out;
}

Tensor scatter_into(const Tensor& self, std::int64_t dim, const Tensor& index, const Tensor& source, Op op) {
  const int axis = at::maybe_wrap_dim(dim, self.dim());
  if (index.numel() == 0) return self;
  const Tensor wide = apart_from(self, as_int64(index));
  const Tensor values = apart_from(self, source);
  const View indices = with_an_axis(wide);
  const int last = indices.rank - 1;
  launch(engines::Scatter{op, under_index(self, indices, axis).transposed(axis, last),
                          under_index(values, indices, -1).transposed(axis, last),
                          indices.transposed(axis, last), indexed_axis(self, axis)});
  return self;
}

Ints axes(std::int64_t begin, std::int64_t end) {
  Ints all(end - begin);
  std::iota(all.begin(), all.end(), begin);
  return all;
}

Ints concat(at::IntArrayRef first, at::IntArrayRef second) {
  Ints both = first.vec();
  both.insert(both.end(), second.begin(), second.end());
  return both;
}

Tensor along(const Tensor& vector, std::int64_t axis, std::int64_t rank) {
  Ints sizes(std::max<std::int64_t>(rank, 1), 1);
  sizes[at::maybe_wrap_dim(axis, rank)] = vector.numel();
  return vector.reshape(sizes);
}

}  // namespace gradgate::bridge
