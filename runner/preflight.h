// Running a contract so that one bug reads as one failure.
#pragma once

#include "runner/table.h"

namespace gradgate {

/// Runs the contract. If it throws because the layer refuses to differentiate an input, runs it again with
/// that input constant. If it complains and the layer is not sound in float64, runs it again without. If it
/// still complains and the layer has a stale cache, does as Contract::when_stale says.
Outcome check_with_workarounds(const Contract& contract, Trials trials);

}  // namespace gradgate
