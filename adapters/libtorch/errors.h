// LibTorch's exceptions, without their stack traces.
#pragma once

#include <c10/util/Exception.h>

#include <stdexcept>
#include <string>

#include "harness/pass.h"

namespace gradgate::libtorch {

/// Whether LibTorch says that an operator has no second derivative, or no forward-mode one.
inline bool lacks_derivative(const c10::Error& error) {
  const std::string& text = error.msg();
  const bool second_order = text.starts_with("derivative for ") && text.find("backward") != std::string::npos;
  return second_order || text.starts_with("Trying to use forward AD") ||
         text.starts_with("jvp is not implemented");
}

template <class Action>
decltype(auto) with_short_errors(const Action& action) {
  try {
    return action();
  } catch (const c10::Error& error) {
    if (lacks_derivative(error)) throw Unsupported(error.msg().substr(0, error.msg().find('\n')));
    throw std::runtime_error(error.what_without_backtrace());
  }
}

}  // namespace gradgate::libtorch
