// LibTorch's dispatcher, for the bulk verbs of adapters/aten.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>

#include "adapters/aten/resident.h"

namespace gradgate::libtorch {

/// Empty for a tensor that the host must handle, or that is undefined.
std::optional<aten::Resident> resident_of(const at::Tensor& tensor);

}  // namespace gradgate::libtorch
