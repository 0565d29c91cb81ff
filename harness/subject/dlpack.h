// Reading and writing host tensors that are described by DLPack, whatever their type and strides.
#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <optional>
#include <span>

#include "harness/subject/numbers.h"

namespace gradgate {

/// Throws std::invalid_argument for a type that the harness cannot read.
Dtype dtype_of(const DLTensor& tensor);
/// Its Dtype is `integer`; see Slot::float8.
bool is_float8(const DLTensor& tensor);
/// With a last axis of 2 for a complex tensor.
Shape shape_of(const DLTensor& tensor);

/// Its memory, if it is contiguous and of one of those types.
std::optional<MutableNumbers> cells_of(const DLTensor& tensor);

/// Elements are counted in row-major order. Both throw std::out_of_range if the span does not fit.
void read_elements(const DLTensor& tensor, std::int64_t offset, std::span<double> values);
void write_elements(const DLTensor& tensor, std::int64_t offset, std::span<const double> values);

}  // namespace gradgate
