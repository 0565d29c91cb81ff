// How a result can be worse than an earlier one of the same status.
#pragma once

#include <string>

#include "reports/report.h"

namespace gradgate {

inline constexpr std::string_view summary_lead = "\nit reported: ";
inline constexpr std::string_view last_output_lead = "; its last output:";

// Each returns what got worse, in words, or nothing. What the earlier result did not record is not compared.
// `release` is null unless an earlier release measured it.

/// For two failures, declared or not: another tensor, stage, pattern or point of a sweep, or a tenfold error.
std::string worse_failure(const Result& now, const Result& before, const EarlierRelease* release);
/// For two errors: another cause. Numbers and paths in the messages may differ.
std::string other_error(const Result& now, const Result& before);
/// Something was verified and no longer is: a tensor, size, point, mode or precision. Or a resolution is a
/// hundred times coarser, and past 1e-3.
std::string less_verified(const Result& now, const Result& before, const EarlierRelease* release);

/// Whether it says that a gradient is wrong, in whichever pattern.
bool is_wrong_slope(const Finding& finding);
/// The first line of an error's reason, without its paths, addresses, digits and the worker's output.
std::string bare_cause(std::string_view reason);

}  // namespace gradgate
