// Tensors of any type, layout and device, as the harness's shapes and doubles.
#pragma once

#include <torch/types.h>

#include <cstdint>
#include <optional>
#include <span>

#include "harness/subject/numbers.h"
#include "harness/subject/pass.h"

namespace gradgate::libtorch {

/// Throws Unsupported for a type that the harness cannot read.
Dtype dtype_of(const torch::Tensor& tensor);
Shape shape_of(const torch::Tensor& tensor);

/// The elements that a slot stands for: of a sparse tensor, only those that it stores.
torch::Tensor stored(const torch::Tensor& tensor);
/// The same elements of a dense tensor, which may be undefined.
torch::Tensor where_stored(const torch::Tensor& dense, const torch::Tensor& tensor);

void read_elements(const torch::Tensor& tensor, std::int64_t offset, std::span<double> values);
Values values_of(const torch::Tensor& tensor);

/// Its own memory, if the harness can use that as it lies. Only if `writable` is a lazy copy made real.
std::optional<MutableNumbers> cells_of(const torch::Tensor& tensor, bool writable);

/// Leaves the tensor's version counter alone.
void write_elements(const torch::Tensor& tensor, std::int64_t offset, std::span<const double> values);
/// A contiguous tensor with the shape, type and device of `model`.
torch::Tensor tensor_like(const torch::Tensor& model, std::span<const double> values);

/// A differentiable copy.
torch::Tensor copy_with_layout(const torch::Tensor& tensor, Layout layout);

}  // namespace gradgate::libtorch
