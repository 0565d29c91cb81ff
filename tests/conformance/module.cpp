// The suite, for cases made in Python.
#include <pybind11/stl.h>

#include "suite.h"

PYBIND11_MODULE(conformance, module) {
  module.def("breaches", gradgate::conformance::breaches);
  module.def("thrown_by_forward", gradgate::conformance::thrown_by_forward);
}
