// `gradgate check` under torchrun, which starts one for each rank and ends them all as soon as one fails.
#pragma once

#include "cli/options/settings.h"

namespace gradgate {

/// Only the first rank writes reports, and only the first of each machine fails for what it finds. Another's
/// failure could end that one before it has written them.
int run_check_as_rank(Settings settings);

}  // namespace gradgate
