// Whether a layer's state is whole, and survives copies, checkpoints and updates.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

Outcome check_surface(const Trials& trials);
Outcome check_clone(const Trials& trials);
Outcome check_serialize(const Trials& trials);
Outcome check_cache(const Trials& trials);
Outcome check_purity(const Trials& trials);
Outcome check_fingerprint(const Trials& trials);

}  // namespace gradgate
