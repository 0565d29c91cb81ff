// Results as text for people. Every function returns whole lines, with users' text made printable.
#pragma once

#include <span>
#include <string>

#include "reports/report.h"

namespace gradgate {

struct ConsoleStyle {
  bool colour = false;
  bool explain = false;        ///< Show step ladders, every finding and skip, and what was not measured.
  bool gravest_first = false;  ///< For a reader who starts at the top, unlike a terminal's.
};

/// One result in full, whatever its status: the verdict, each finding with its evidence, the replay line.
std::string format_result(const Result& result, const ConsoleStyle& style = {});

/// Every result that needs a reader, with the gravest last, and a line of totals. A cause that repeats in
/// several contracts, engines or seeds is shown once. Skips are shown only for a case that has nothing else.
std::string format_results(std::span<const Result> results, const ConsoleStyle& style = {});

/// One line for all the results of one case.
std::string format_case_line(std::span<const Result> results, const ConsoleStyle& style = {});

/// A line for each change. format_comparison puts their counts first.
std::string format_changes(const BaselineChanges& comparison, const ConsoleStyle& style = {});
std::string format_comparison(const BaselineChanges& comparison, const ConsoleStyle& style = {});
std::string format_coverage(const Coverage& coverage, const ConsoleStyle& style = {});

}  // namespace gradgate
