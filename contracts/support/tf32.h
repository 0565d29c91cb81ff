// Names TF32 as the cause, where a kernel uses it although the adapter has turned it off.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

/// Gives the outcome's small numerical departures a hint, if the forward reads only the first ten bits of the
/// mantissas of some float32 tensor.
void blame_tf32(Outcome& outcome, const Trial& trial);

}  // namespace gradgate
