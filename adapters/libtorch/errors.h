// LibTorch's exceptions, as the core's types and without their stack traces.
#pragma once

#include <c10/util/Exception.h>

#include <exception>
#include <initializer_list>
#include <string_view>

namespace gradgate::libtorch {

/// Throws the counterpart in harness/subject/errors.h of the exception that is being handled.
[[noreturn]] void rethrow_typed();

/// What an operator throws is an accident of the layer's. What its own code throws is meant.
enum class Thrower { other, dense_operator, sparse_operator };
void note_thrower(Thrower thrower);

/// Whether the check that threw lies in one of these functions or files. The first call for an error takes
/// milliseconds, since LibTorch then names every frame.
bool is_raised_in(const c10::Error& error, std::initializer_list<std::string_view> places);

template <class Action>
decltype(auto) with_short_errors(const Action& action) {
  try {
    return action();
  } catch (const std::exception&) {
    rethrow_typed();
  }
}

}  // namespace gradgate::libtorch
