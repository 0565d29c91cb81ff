// What a contract is: a function from the trials of one case and engine to an outcome.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/compare/observation.h"
#include "harness/state/trial.h"
#include "harness/subject/kinds.h"
#include "harness/verdict/table.h"

namespace gradgate {

/// Every example in the mode as built, then every example in the other mode.
using Trials = std::vector<Trial>;

using Check = std::function<Outcome(const Trial&)>;

/// Runs `check` on one of the trials, and marks its evidence with the mode and the example. What it throws is
/// evidence too.
Outcome in_trial(const Trial& trial, const Trials& trials, const Check& check);
/// The same on each trial.
Outcome over(const Trials& trials, const Check& check);

/// A finding about a slot.
Finding about(const Slot& slot, Kind kind, std::string message, std::string hint = "");

/// A failure whose message is `lead`, a colon and the difference.
Finding about(const Difference& difference, Kind kind, const std::string& lead, std::string hint);

/// What to say if two runs differ.
struct Complaint {
  Kind kind;
  std::string lead;
  std::string hint;
};

/// The one way to hold two runs against each other. If they agree, the outcome is verified, at the resolution
/// of the comparison, unless NaN kept it from measuring. If not, the first difference becomes a failure; or,
/// given no complaint, is left for the caller to explain.
Comparison expect_same(Outcome& outcome, const Observation& expected, const Observation& actual,
                       const RoundingSamples& rounding, const std::optional<Complaint>& complaint = {});

/// Runs a situation that gradgate chose, and takes what it throws to the table. Returns whether it ran.
bool attempt(Outcome& outcome, const std::string& situation, const std::function<void()>& run,
             Finding place = {});

/// Such as "a, b and 3 more".
std::string listing(const std::vector<std::string>& names);

/// Such as "; if that is meant, <how to declare it>". Empty if the case's language has no such declaration.
std::string if_meant(const Trial& trial, const std::string& declaration,
                     const std::vector<std::string>& tensors = {});

}  // namespace gradgate
