// The one comparison of two trajectories that may round differently.
//
// After t steps, each element of a weight w must satisfy
//
//     |actual - expected| <= tolerance * change + t * epsilon * |expected| + 8 * noise
//
// `change` is the furthest that any element of w has moved from its start. It stands in place of the size of
// w, beside which a missing weight decay is too small to see. `noise` is the second difference of three runs
// of the expected side whose gradients are nudged apart. That cancels the smooth response, and leaves the
// rounding and what the optimiser makes of it. It is the larger of the element's own and the tensor's upper
// quartile, so that one flipped sign excuses one element. A difference counts once it has recurred under two
// other sets of gradients, since rounding may decide a line search's branch.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contracts/support/contract.h"
#include "contracts/trajectory/script.h"

namespace gradgate {

/// Plays a whole script.
Trajectory play(const Script& script, const Trial& trial, bool with_state = false);

/// The first weight that is NaN or infinite, as a finding.
std::optional<Finding> first_not_finite(const Trajectory& trajectory);

/// Whether the weights that both have are the same to the bit, at every step.
bool identical(const Trajectory& one, const Trajectory& other);

struct Agreement {
  std::optional<Finding> difference;  ///< The first. It has no kind yet.
  double resolution = 0;              ///< The error, relative to the change, that would have shown.
};

/// The expected side of a comparison.
class Baseline {
 public:
  Baseline(Script script, const Trial& trial, bool with_state = false);

  const Script& script() const { return script_; }
  const Trajectory& trajectory() const { return expected_; }
  /// Compares the weights, steps and entries of the state that both have.
  Agreement compare(const Trajectory& actual);
  /// Enters a difference as a failure, and an agreement as verified unless rounding hides too much.
  /// Returns whether they agree.
  bool expect(Outcome& outcome, const Trajectory& actual, const Complaint& complaint);

 private:
  /// Whether they also differ under other gradients.
  bool recurs(Script actual) const;
  Agreement compare_within_noise(const Trajectory& actual) const;
  std::optional<Finding> compare_states(const State& actual) const;
  double tolerance_of(const std::string& weight) const;

  Script script_;
  const Trial* trial_;
  bool with_state_;
  Trajectory expected_;
  std::vector<Trajectory> nudged_;  ///< Two, which are played only once a difference needs explaining.
};

}  // namespace gradgate
