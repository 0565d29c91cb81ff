// How the user's flags and declarations bear on warnings and on coarse passes.
#pragma once

#include "contracts/support/contract.h"
#include "runner/runner.h"

namespace gradgate {

void apply_policy(Outcome& outcome, const Declarations& declared, const RunOptions& options);

}  // namespace gradgate
