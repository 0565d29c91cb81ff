// The JSON report, format 1 (reports/schemas/report.schema.json).
#pragma once

#include <string>
#include <string_view>

#include "reports/report.h"

namespace gradgate {

inline constexpr int report_format = 1;
/// Counts the releases that changed what a result records.
inline constexpr int report_revision = 3;

/// For results alone, pass `Report{.seed = seed, .results = results}`.
std::string to_json(const Report& report);
/// The form that --accept writes, which report_from_json reads too.
std::string to_baseline_json(const Report& report);
/// Upgrades the report of an earlier release. Throws std::runtime_error, naming the place, for text that is
/// not a report of this format.
Report report_from_json(std::string_view text);

/// One entry of a report's "results", on one line.
std::string to_json(const Result& result);
Result result_from_json(std::string_view text);

/// What `gradgate list --json` writes.
std::string case_list_to_json(const Report& report);

}  // namespace gradgate
