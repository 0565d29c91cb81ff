// The parts of the contract parity.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

/// An engine's outputs, gradients and buffers against the host's in float64, element by element.
Outcome compare_engine(Rig& wide, Rig& shipped);

/// What ships against the layer's own float64 build.
Outcome compare_with_float64(Rig& wide, Rig& shipped);

/// The layer against what its author meant.
Outcome compare_with_oracle(Rig& oracle, Rig& layer);

}  // namespace gradgate
