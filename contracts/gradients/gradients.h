// Whether a layer's derivatives exist and are right.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

Outcome check_gradient(const Trials& trials);
Outcome check_subgradient(const Trials& trials);
Outcome check_tape(const Trials& trials);
Outcome check_finite(const Trials& trials);
Outcome check_training(const Trials& trials);
Outcome check_second_order(const Trials& trials);
Outcome check_forward_mode(const Trials& trials);

}  // namespace gradgate
