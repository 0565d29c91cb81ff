// The one rule that says whether a run is green: for the command, for C++'s `ok` and for Python's.
#pragma once

#include <span>

#include "reports/report.h"

namespace gradgate {

enum ExitCode { exit_verified = 0, exit_failed = 1, exit_cannot_run = 2, exit_inconclusive = 3 };

/// With a baseline, only what got worse fails. A run that measured nothing is never green.
ExitCode exit_code_of(const Report& report);

/// Whether a run with these results, and no baseline, exits with 0.
bool is_green(std::span<const Result> results);

}  // namespace gradgate
