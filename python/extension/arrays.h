// Numbers cross from Python as DLPack capsules of host tensors, and to Python as NumPy views of doubles.
#pragma once

#include <dlpack/dlpack.h>
#include <pybind11/numpy.h>

#include <span>

#include "harness/subject/slot.h"
#include "python/extension/calls.h"

namespace gradgate::python {

using Doubles = py::array_t<double, py::array::c_style>;

/// Valid while the capsule lives. Throws std::invalid_argument for a tensor that is not in host memory.
const DLTensor& tensor_in(py::handle capsule);
Values values_in(py::handle capsule);

/// Borrows the memory, so Python must copy what it keeps.
Doubles view_of(std::span<const double> values);
py::list views_of(std::span<const Values> values);

void bind_arrays(py::module_& module);

}  // namespace gradgate::python
