// Where in a layer's source an operator was called.
#pragma once

#include <string>
#include <vector>

namespace gradgate::libtorch {

/// Return addresses, outermost first.
using CallStack = std::vector<void*>;

CallStack call_stack();

/// The innermost call that the layer's own code made. It is a line such as "attention.cpp:42" if that code
/// has debug information, and else a function such as "AttentionImpl::forward".
std::string place_of(const CallStack& stack);

}  // namespace gradgate::libtorch
