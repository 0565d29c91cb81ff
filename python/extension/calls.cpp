#include "python/extension/calls.h"

#include <string>

#include "harness/subject/errors.h"

namespace gradgate::python {

void throw_for_harness(const py::error_already_set& error) {
  if (!error.matches(PyExc_Exception) && !error.matches(PyExc_SystemExit)) {
    throw Interruption{std::current_exception()};
  }
  const py::module_ errors = py::module_::import("gradgate._adapter.errors");
  const auto message = errors.attr("describe")(error.value()).cast<std::string>();
  if (const py::object lost = py::module_::import("gradgate._adapter.devices").attr("lost_device")();
      !lost.is_none()) {
    throw DeviceLost(lost.cast<std::string>(), message);
  }
  if (error.matches(errors.attr("Unsupported"))) throw Unsupported(message);
  const auto holds = [&](const char* test) { return errors.attr(test)(error.value()).cast<bool>(); };
  if (holds("is_out_of_memory")) throw OutOfMemory(message);
  const auto frames = errors.attr("trace")(error.value()).cast<std::string>();
  if (holds("lacks_derivative")) throw Refusal(message + frames);
  throw LayerError(message + frames, holds("is_deliberate") ? Raised::on_purpose : Raised::by_accident);
}

}  // namespace gradgate::python
