// The worker's loop and the loading of manifests and plugins, for gradgate.worker.
#pragma once

#include "python/extension/calls.h"

namespace gradgate::python {

void bind_worker(py::module_& module);

}  // namespace gradgate::python
