// Reading a report that an earlier run stored.
#pragma once

#include <string>

#include "reports/report.h"

namespace gradgate {

/// Refuses one that was interrupted. `role` names it in errors.
Report read_report(const std::string& role, const std::string& path);

}  // namespace gradgate
