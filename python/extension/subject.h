// Shows a gradgate._adapter.subject.Subject to the harness.
#pragma once

#include <memory>

#include "harness/subject/subject.h"
#include "python/extension/calls.h"

namespace gradgate::python {

/// The result must be used and destroyed with the GIL held.
std::unique_ptr<Subject> wrap_subject(py::object subject);

void bind_pass(py::module_& module);

}  // namespace gradgate::python
