// Whether a backward depends on how its tensors lie in memory.
#pragma once

#include "contracts/support/contract.h"
#include "harness/slopes/projector.h"

namespace gradgate {

/// Repeats forward and backward with strided, permuted and broadcast tensors, and compares with the
/// contiguous result. The projector may belong to a twin of the rig, at the same point.
Outcome check_layouts(Rig& rig, const Projector& projector);

}  // namespace gradgate
