// PyTorch's operators as Python has them, for the bulk verbs of adapters/aten.
#pragma once

#include <optional>

#include "adapters/aten/resident.h"
#include "python/extension/calls.h"

namespace gradgate::python {

/// From None, or from a Resident of gradgate/_torch/resident.py.
std::optional<aten::Resident> to_resident(py::handle record);

}  // namespace gradgate::python
