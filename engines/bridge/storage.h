// Tensors whose storage is an engine's buffer.
#pragma once

#include <ATen/ATen.h>

#include <memory>
#include <optional>

#include "engines/engine.h"
#include "harness/subject/errors.h"

namespace gradgate::bridge {

inline bool on_engine(const at::Tensor& tensor) { return tensor.is_privateuseone(); }

/// Empty for a dtype that kernels do not know. Such a tensor can be stored, and its operators fall back.
std::optional<engines::Type> engine_type(at::ScalarType dtype);

engines::Buffer& buffer_of(const at::Tensor& tensor);

/// Throws for a tensor that is not on an engine,
/// and Declined for one whose dtype or rank kernels do not take.
engines::View view_of(const at::Tensor& tensor);

/// An uninitialised tensor; row-major if `strides` is empty.
at::Tensor new_tensor(c10::Device device, at::ScalarType dtype, at::IntArrayRef sizes,
                      at::IntArrayRef strides = {});

/// Shows a row-major float32 array from one of an engine's caches as a tensor.
at::Tensor tensor_of(const engines::Array& array, c10::Device device);

/// Keeps as much of the contents as fits.
void resize_storage(const c10::Storage& storage, std::size_t bytes);

/// As the type that reaches Python as torch.OutOfMemoryError.
[[noreturn]] void rethrow_for_torch(const OutOfMemory& error);

/// Allocates on the calling thread's current device.
c10::Allocator& current_allocator();

}  // namespace gradgate::bridge
