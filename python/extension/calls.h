// Carries exceptions across the boundary between Python and the harness.
#pragma once

#include <pybind11/pybind11.h>

#include <exception>

namespace gradgate::python {

namespace py = pybind11;

/// Ctrl-C and the like. Not a std::exception, so that no contract takes it for a fault of the layer.
struct Interruption {
  std::exception_ptr cause;
};

/// Throws the C++ counterpart of the Python exception being handled, with its message and the user's frames.
[[noreturn]] void throw_for_harness(const py::error_already_set& error);

/// Runs code that calls Python on behalf of the harness.
template <class Call>
auto from_harness(const Call& call) {
  try {
    return call();
  } catch (const py::error_already_set& error) {
    throw_for_harness(error);
  }
}

/// Runs the harness on behalf of Python.
template <class Call>
auto into_harness(const Call& call) {
  try {
    return call();
  } catch (const Interruption& interruption) {
    std::rethrow_exception(interruption.cause);
  }
}

}  // namespace gradgate::python
