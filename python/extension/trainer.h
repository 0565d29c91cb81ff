// Shows a gradgate._training.trainer.Trainer to the harness.
#pragma once

#include <memory>

#include "harness/subject/subject.h"
#include "python/extension/calls.h"

namespace gradgate::python {

/// The result must be used and destroyed with the GIL held.
std::unique_ptr<Subject> wrap_trainer(py::object trainer);

}  // namespace gradgate::python
