#include "adapters/aten/tensor.h"

namespace gradgate::aten {

Type type_of(Dtype dtype) {
  if (dtype == Dtype::float64) return float64;
  if (dtype == Dtype::float32) return float32;
  if (dtype == Dtype::float16) return float16;
  return dtype == Dtype::bfloat16 ? bfloat16 : int64;
}

Tensor Tensor::call(const char* name, std::vector<Argument> arguments) const {
  arguments.insert(arguments.begin(), *this);
  return dispatcher_->call(name, arguments);
}

void Tensor::read(std::int64_t offset, std::span<double> values) const {
  dispatcher_->read(*this, offset, values);
}

Values Tensor::values(std::int64_t count) const {
  Values found(count);
  read(0, found);
  return found;
}

Tensor Tensor::vector_of(std::span<const double> values, Type type) const {
  Tensor made = call("new_empty", {Shape{std::ssize(values)}, std::int64_t{type}});
  dispatcher_->write(made, values);
  return made;
}

Tensor Tensor::positions(Range range) const {
  const Tensor made = call("new_empty", {Shape{range.size()}, std::int64_t{int64}});
  return dispatcher_->call("arange.start_out",
                           std::vector<Argument>{range.begin, range.end, std::int64_t{1}, made});
}

Tensor Tensor::part(Range range) const {
  return call("narrow", {std::int64_t{0}, range.begin, range.size()});
}

Tensor Tensor::as(Type type) const { return call("to.dtype", {std::int64_t{type}}); }

Tensor Tensor::where(const Tensor& condition, const Tensor& otherwise) const {
  return condition.call("where.self", {*this, otherwise});
}

Tensor Tensor::zeroed_where(const Tensor& condition) const {
  return call("masked_fill.Scalar", {condition, 0.0});
}

Tensor operator+(const Tensor& left, const Tensor& right) { return left.call("add.Tensor", {right}); }
Tensor operator-(const Tensor& left, const Tensor& right) { return left.call("sub.Tensor", {right}); }
Tensor operator*(const Tensor& left, const Tensor& right) { return left.call("mul.Tensor", {right}); }
Tensor operator*(const Tensor& left, double right) { return left.call("mul.Scalar", {right}); }

}  // namespace gradgate::aten
