// The end of `check` and `merge`: the console, the report files and the exit code.
#pragma once

#include "cli/options/settings.h"
#include "reports/report.h"

namespace gradgate {

enum ExitCode { exit_verified = 0, exit_failed = 1, exit_cannot_run = 2, exit_inconclusive = 3 };

/// Throws if a report could not be written, or would replace a target or another report.
void require_report_paths(const ReportPaths& paths);

ExitCode exit_code_of(const Report& report);

/// Prints the report and writes its files. One file that cannot be written does not cost the others.
ExitCode conclude(const Report& report, const Settings& settings);

}  // namespace gradgate
