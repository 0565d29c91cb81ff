// Whether a warm instance follows its weights as a new one does.
#pragma once

#include "harness/observation.h"

namespace gradgate {

/// A new instance that has run no forward, unless it needs one to make its weights. `warm` says whether it
/// does.
Rig cold_twin(const Rig& warm);

/// Whether, after its weights change and with the trial's flush, a warm instance differs from a cold one.
bool is_stale(const Trial& trial);

}  // namespace gradgate
