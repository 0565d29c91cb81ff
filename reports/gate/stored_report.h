// Reading a report that an earlier run stored.
#pragma once

#include <string>

#include "reports/report.h"

namespace gradgate {

/// Refuses one that was interrupted. `role` names it in errors.
Report read_report(const std::string& role, const std::string& path);

/// A report names its targets from the folder where its run started, and a baseline from its own folder. This
/// names them from the working folder. The starting folder is taken to be the one that holds the most
/// targets.
void find_targets(Report& report, const std::string& path);

/// Names the targets from the folder of `path`.
void name_targets_from(Report& report, const std::string& path);

}  // namespace gradgate
