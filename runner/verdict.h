// One contract's result: its evidence, the faults that other contracts own, and the verdict table.
#pragma once

#include "runner/preflight.h"

namespace gradgate {

/// Fills in a result that has its contract's name. What the layer throws is evidence, and is not thrown on.
void reach_verdict(Result& result, Preflight& preflight, const RunOptions& options);

/// The result for a point at which time or memory ran out, or the process crashed.
void conclude_loss(Result& result, const LostPoint& lost);

}  // namespace gradgate
