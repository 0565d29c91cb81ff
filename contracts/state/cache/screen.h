// The cheap way to a pass of the contract cache, for the many layers that keep no copy of their weights.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

/// The slots that the contract changes.
std::vector<std::size_t> weights_of(const Rig& rig);

/// One warm instance takes the weights of one cold instance, by every route, in every mode of this trial's
/// example, with autograd on and off. Empty unless its outputs follow each time.
std::optional<Outcome> screen_for_caches(const Trial& trial, const Trials& trials);

}  // namespace gradgate
