// Every contract. docs/contracts.md says what each promises.
#pragma once

#include "contracts/support/contract.h"

namespace gradgate {

Outcome check_gradient(const Trials& trials);
Outcome check_subgradient(const Trials& trials);
Outcome check_tape(const Trials& trials);
Outcome check_finite(const Trials& trials);
Outcome check_surface(const Trials& trials);
Outcome check_clone(const Trials& trials);
Outcome check_serialize(const Trials& trials);
Outcome check_cache(const Trials& trials);
Outcome check_purity(const Trials& trials);
Outcome check_parity(const Trials& trials);
Outcome check_context(const Trials& trials);
Outcome check_shapes(const Trials& trials);
Outcome check_residency(const Trials& trials);
Outcome check_training(const Trials& trials);
Outcome check_allocation(const Trials& trials);
Outcome check_memory(const Trials& trials);
Outcome check_second_order(const Trials& trials);
Outcome check_forward_mode(const Trials& trials);
Outcome check_pipeline(const Trials& trials);

}  // namespace gradgate
