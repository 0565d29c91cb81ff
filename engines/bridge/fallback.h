// What becomes of an operator that has no definition of its own.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace gradgate::bridge {

/// Derives an in-place or out= variant from its functional operator, draws random numbers on the host, or
/// else falls back.
void run_undefined(const c10::OperatorHandle& op, torch::jit::Stack* stack);

/// The counted fallback: LibTorch's CPU kernel runs on copies.
void run_on_cpu(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace gradgate::bridge
