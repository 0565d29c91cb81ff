#include "python/extension/calls.h"

#include <string>

#include "adapters/wording/torch.h"

namespace gradgate::python {

void throw_for_harness(const py::error_already_set& error) {
  if (!error.matches(PyExc_Exception) && !error.matches(PyExc_SystemExit)) {
    throw Interruption{std::current_exception()};
  }
  const py::module_ errors = py::module_::import("gradgate._adapter.errors");
  const auto message = errors.attr("describe")(error.value()).cast<std::string>();
  if (const py::object lost = py::module_::import("gradgate._adapter.devices").attr("lost_device")();
      !lost.is_none()) {
    throw_device_lost(lost.cast<std::string>(), message);
  }
  if (error.matches(errors.attr("Unsupported"))) throw Unsupported(message);
  if (errors.attr("is_out_of_memory")(error.value()).cast<bool>()) throw OutOfMemory(message);
  // The frames quote the user's source, whose words must not decide what kind of error this is.
  const auto frames = errors.attr("trace")(error.value()).cast<std::string>();
  try {
    const bool deliberate = errors.attr("is_deliberate")(error.value()).cast<bool>();
    throw_by_torch_wording(message, deliberate ? Raised::on_purpose : Raised::by_accident);
  } catch (const Refusal& refusal) {
    throw Refusal(message + frames, refusal.raised);
  } catch (const LayerError& other) {
    throw LayerError(message + frames, other.raised);
  }
}

}  // namespace gradgate::python
