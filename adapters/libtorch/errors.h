// LibTorch's exceptions, without their stack traces.
#pragma once

#include <c10/util/Exception.h>

namespace gradgate::libtorch {

/// Throws Unsupported where LibTorch or the engine lacks what a check needs, and std::runtime_error
/// otherwise.
[[noreturn]] void rethrow_shortened(const c10::Error& error);

template <class Action>
decltype(auto) with_short_errors(const Action& action) {
  try {
    return action();
  } catch (const c10::Error& error) {
    rethrow_shortened(error);
  }
}

}  // namespace gradgate::libtorch
