// How a result can be worse than an earlier one of the same status.
#pragma once

#include <gradgate/result.h>

#include <string>

namespace gradgate {

inline constexpr std::string_view summary_lead = "\nit reported: ";
inline constexpr std::string_view last_output_lead = "; its last output:";

/// Each returns what got worse, in words, or nothing. What the earlier result did not record is not compared.
/// `revision` is that of its report.

/// For two failures, declared or not: another tensor, stage or pattern, or a tenfold error.
std::string worse_failure(const Result& now, const Result& before, int revision);
/// For two errors: another cause. Numbers and paths in the messages may differ.
std::string other_error(const Result& now, const Result& before);
/// For two passes: fewer tensors, or a resolution that is a hundred times coarser and past 1e-3.
std::string weaker_pass(const Result& now, const Result& before, int revision);

}  // namespace gradgate
