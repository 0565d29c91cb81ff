// LibTorch's exceptions, without their stack traces.
#pragma once

#include <c10/util/Exception.h>

#include <stdexcept>

namespace gradgate::libtorch {

template <class Action>
decltype(auto) with_short_errors(const Action& action) {
  try {
    return action();
  } catch (const c10::Error& error) {
    throw std::runtime_error(error.what_without_backtrace());
  }
}

}  // namespace gradgate::libtorch
