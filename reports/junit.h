// JUnit XML, for the test views of CI services.
#pragma once

#include <string>

#include "reports/report.h"

namespace gradgate {

/// A suite for each case. What fails a run without being a result (an interruption, a result lost since the
/// baseline, an uncovered class) is a failing test in the suite "gradgate".
std::string to_junit(const Report& report);

}  // namespace gradgate
