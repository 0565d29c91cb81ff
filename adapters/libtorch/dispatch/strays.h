// Tensors that a layer keeps without registering them stay in float32 on the CPU when the layer is placed.
#pragma once

#include <c10/util/FunctionRef.h>

#include "adapters/libtorch/dispatch/operator_call.h"
#include "adapters/libtorch/placement.h"

namespace gradgate::libtorch {

/// Calls `run` with such arguments replaced by converted copies, and copies back what the operator wrote.
void with_strays_placed(const Placement& placement, const OperatorCall& call, c10::function_ref<void()> run);

}  // namespace gradgate::libtorch
