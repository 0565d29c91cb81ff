// A report that uses every field and status.
#pragma once

#include "reports/report.h"

namespace gradgate::testing {

/// A failure of `gradient` in one stage, which also affects two more tensors, in both modes.
Result sample_failure(const std::string& engine);
Report sample_report();

}  // namespace gradgate::testing
