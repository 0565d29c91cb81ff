// Random numbers that are the same in every precision and layout, and on every engine.
#pragma once

#include "adapters/libtorch/dispatch/operator_call.h"

namespace gradgate::libtorch {

/// Runs an OperatorKind::draw on contiguous float32 tensors on the CPU, and converts the result.
void run_draw(const OperatorCall& call);

/// Runs native_dropout, which devices use, as the draw and the product that the CPU uses.
void run_unfused_dropout(const OperatorCall& call);

}  // namespace gradgate::libtorch
