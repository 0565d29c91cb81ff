// Whether a backward depends on how its tensors lie in memory.
#pragma once

#include "contracts/contract.h"
#include "harness/gauge.h"

namespace gradgate {

/// Repeats forward and backward with strided, permuted and broadcast tensors, and compares with the
/// contiguous result. The gauge may belong to a twin of the rig, at the same point.
Outcome check_layouts(Rig& rig, const Gauge& gauge);

}  // namespace gradgate
