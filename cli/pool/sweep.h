// Getting every result of a schedule from the pool.
#pragma once

#include <gradgate/result.h>

#include <functional>
#include <vector>

#include "cli/options/settings.h"
#include "cli/plan/schedule.h"
#include "cli/pool/pool.h"

namespace gradgate {

/// Adds exactly one result to `results` for each blank, as it ends, and prints a line for each case, in
/// order. `review` may change a result first. Throws Interrupted.
void sweep(const Schedule& schedule, const Settings& settings, Pool& pool,
           const std::function<void(Result&)>& review, std::vector<Result>& results);

}  // namespace gradgate
