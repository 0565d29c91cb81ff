// LibTorch's exceptions, as the core's types and without their stack traces.
#pragma once

#include <exception>

namespace gradgate::libtorch {

/// Throws the counterpart in harness/subject/errors.h of the exception that is being handled.
[[noreturn]] void rethrow_typed();

/// What an operator throws is an accident of the layer's. What its own code throws is meant.
void note_throw_in_operator();

template <class Action>
decltype(auto) with_short_errors(const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_typed();
  }
}

}  // namespace gradgate::libtorch
