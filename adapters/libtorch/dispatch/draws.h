// Random numbers that are the same in every precision and layout, and on every engine.
#pragma once

#include "adapters/libtorch/dispatch/operator_call.h"

namespace gradgate::libtorch {

/// Runs an OperatorKind::draw on contiguous float32 tensors on the CPU, and converts the result.
void run_draw(const OperatorCall& call);

/// Whether this operator's result has a slope in its argument, which must therefore keep its precision.
bool is_smooth_draw(std::string_view name);
/// Runs such an operator on the CPU, where it draws the same numbers in every precision.
void run_smooth_draw(const OperatorCall& call);

/// Runs native_dropout, which devices use, as the draw and the product that the CPU uses.
void run_unfused_dropout(const OperatorCall& call);

}  // namespace gradgate::libtorch
