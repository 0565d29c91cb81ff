// Where a layer's memory lies, and how much of it is used.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

Outcome check_residency(const Trials& trials);
Outcome check_allocation(const Trials& trials);
Outcome check_memory(const Trials& trials);

}  // namespace gradgate
