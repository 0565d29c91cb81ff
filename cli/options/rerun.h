// --rerun: the settings that repeat what was red in a report.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/options/settings.h"

namespace gradgate {

/// Selects what failed, was inconclusive or turned the gate red, with the report's seeds, switches and
/// baseline. Returns the other flags that the report recorded, for the caller to apply. Throws if it cannot
/// be read.
std::map<std::string, std::vector<std::string>> select_rerun(const std::string& path, Settings& settings);

}  // namespace gradgate
