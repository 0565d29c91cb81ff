// What a contract is: a function from the trials of one case and engine to an outcome.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/compare/observation.h"
#include "harness/slopes/obstacle.h"
#include "harness/state/trial.h"
#include "harness/subject/kinds.h"

namespace gradgate {

/// The contracts whose faults get in the way of others.
enum class Owner { gradient, tape, finite, cache, purity };

std::string_view to_string(Owner owner);

/// A fault that another contract reports keeps this one from measuring all that it promises.
struct Blocked {
  Owner owner;
  std::string fault;

  std::string reason() const;
};

struct Undecided {
  Obstacle obstacle;
  std::string lead;  ///< Such as "up.weight: ".

  std::string reason() const { return lead + std::string(describe(obstacle)); }
};

struct Outcome {
  std::vector<Finding> findings;
  bool verified = false;  ///< Something was measured and holds.
  std::optional<Undecided> undecided;
  std::optional<Blocked> blocked;
  std::string vacuous;  ///< Why there was nothing to check.
  /// For each precision that was measured, the smallest relative error that would have shown.
  std::map<Dtype, double> resolutions;
  std::map<std::string, double> measures;

  bool has(Severity severity) const;
  bool failed() const { return has(Severity::failure); }
  /// Keeps the coarsest resolution.
  void resolve(Dtype dtype, double relative_error);
  /// The coarsest of all.
  std::optional<double> resolution() const;
  /// Findings that repeat earlier ones are dropped. Of two measures, the larger stays.
  void absorb(Outcome other);
};

/// Every example in the mode as built, then every example in the other mode.
using Trials = std::vector<Trial>;

using Check = std::function<Outcome(const Trial&)>;

/// Runs `check` on one of the trials, and marks each finding with its mode and example. If it throws in the
/// mode that the layer was not built in, that mode is listed as unchecked.
Outcome in_trial(const Trial& trial, const Trials& trials, const Check& check);

/// The same on each trial, until one fails.
Outcome over(const Trials& trials, const Check& check);

/// A finding about a slot.
Finding about(const Slot& slot, Severity severity, Kind kind, std::string message, std::string hint = "");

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

/// Such as "a, b and 3 more".
std::string listing(const std::vector<std::string>& names);

/// Such as "; if that is meant, <how to declare it>". Empty if the case's language has no such declaration.
std::string if_meant(const Trial& trial, const std::string& declaration);

}  // namespace gradgate
