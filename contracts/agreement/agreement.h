// Whether a layer computes the same on other engines, at other sizes and inside a model.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

Outcome check_parity(const Trials& trials);
Outcome check_context(const Trials& trials);
Outcome check_shapes(const Trials& trials);
Outcome check_values(const Trials& trials);
Outcome check_pipeline(const Trials& trials);

}  // namespace gradgate
