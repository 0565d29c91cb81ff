// The contracts of optimisers and training loops, whose subject is a Trainer.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "contracts/support/contract.h"
#include "harness/subject/trainer.h"

namespace gradgate {

/// The contracts that run by default. No other applies.
std::vector<std::string> trajectory_contracts(Trainer& trainer);

/// `trainer` is what the trial builds. Any contract may be named, and one that does not apply is vacuous.
Outcome check_trajectory(std::string_view contract, Trainer& trainer, const Trial& trial);

}  // namespace gradgate
