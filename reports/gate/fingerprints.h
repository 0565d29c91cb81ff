// Holding what a case computes against what it computed in the baseline.
#pragma once

#include <string>

#include "reports/report.h"

namespace gradgate {

bool has_fingerprint(const Result& result);

/// Gives `now` the status and the findings of the contract `fingerprint`. A result differs if one of its
/// projections is more than 10 tolerances from the baseline's; past 1 it gets a warning, which `strict`
/// fails. The tolerance is the baseline's, unless the two were measured in different precisions. `versions`
/// ends each hint.
void compare_fingerprints(Result& now, const Result& before, bool strict, const std::string& versions);

/// Makes it a mere record again, as a run without a baseline leaves it.
void forget_comparison(Result& result);

/// Whether the two hold the same examples, points and probes, and these agree.
bool same_fingerprints(const Result& now, const Result& before);

}  // namespace gradgate
