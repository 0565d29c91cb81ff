// Results as read-only Python objects, and their reports.
#pragma once

#include "python/extension/calls.h"

namespace gradgate::python {

void bind_results(py::module_& module);

}  // namespace gradgate::python
