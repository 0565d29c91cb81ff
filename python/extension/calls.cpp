#include "python/extension/calls.h"

#include <stdexcept>
#include <string>

#include "core/pass.h"

namespace gradgate::python {

void throw_for_harness(const py::error_already_set& error) {
  if (!error.matches(PyExc_Exception) && !error.matches(PyExc_SystemExit)) {
    throw Interruption{std::current_exception()};
  }
  const py::module_ errors = py::module_::import("gradgate._errors");
  const auto message = errors.attr("describe")(error.value()).cast<std::string>();
  if (error.matches(errors.attr("Unsupported"))) throw Unsupported(message);
  if (error.matches(PyExc_IndexError)) throw std::out_of_range(message);
  throw std::runtime_error(message);
}

}  // namespace gradgate::python
