// A new instance to hold a warm one against.
#pragma once

#include "harness/compare/observation.h"

namespace gradgate {

/// A new instance that has run no forward, unless it needs one to make its weights.
/// `warm` says whether it does.
Rig cold_twin(const Rig& warm);

}  // namespace gradgate
