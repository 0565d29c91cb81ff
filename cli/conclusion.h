// The end of `check` and `merge`: the console, the report files and the exit code.
#pragma once

#include <span>
#include <string>

#include "cli/options/settings.h"
#include "reports/exit_code.h"
#include "reports/report.h"

namespace gradgate {

/// Whether both are paths to one regular file.
bool same_file(const std::string& one, const std::string& other);

/// Throws if a report could not be written, or would replace the baseline, another input or another report.
void require_report_paths(const Settings& settings, std::span<const std::string> shards = {});
/// Removes the files that this run's reports would replace, apart from those that they may not.
void discard_reports(const Settings& settings);

/// Prints the report and writes its files. One file that cannot be written does not cost the others.
ExitCode conclude(const Report& report, const Settings& settings);

}  // namespace gradgate
