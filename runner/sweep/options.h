// One contract at each value of the options that a case names, one option at a time.
#pragma once

#include <vector>

#include "runner/sweep/sweep.h"

namespace gradgate {

/// `result` is that of the case as it stands, and becomes the gravest. Nothing runs if the user has `set` an
/// option, nor at a value that is swept. The other parameters keep their `defaults`.
void run_with_options(Result& result, const Case& checked, const std::vector<detail::Option>& declared,
                      const Parameters& set, const Parameters& defaults, const PointRunner& run);

}  // namespace gradgate
