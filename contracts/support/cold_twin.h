// Whether a warm instance follows its weights as a new one does.
#pragma once

#include "harness/compare/observation.h"

namespace gradgate {

/// A new instance that has run no forward, unless it needs one to make its weights. `warm` says whether it
/// does.
Rig cold_twin(const Rig& warm);

/// Whether, after its weights change and with the trial's flush, a warm instance differs from a cold one.
bool is_stale(const Trial& trial);

/// What a second forward and backward throw when the first do not, as they do if the layer keeps a result
/// whose graph the first backward freed.
std::optional<std::string> second_backward_error(const Trial& trial);

}  // namespace gradgate
