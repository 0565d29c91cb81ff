// Jacobian-vector products agree with backward.
#include <algorithm>

#include "contracts/gradients/gradients.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/slopes/thresholds.h"

namespace gradgate {
namespace {

/// The product with each of the projector's directions through one slot, in the order of Predictions::all.
Slopes products(Point& point, std::size_t slot) {
  const std::size_t directions = point.projector.directions();
  Slopes all(point.projector.rows() * directions);
  for (std::size_t number = 0; number < directions; ++number) {
    const Slopes weighed = point.projector.weigh(
        point.projector.in_units(point.rig.push_forward(point.projector.direction_key(number), slot)));
    for (std::size_t row = 0; row < weighed.size(); ++row) all[row * directions + number] = weighed[row];
  }
  return all;
}

Outcome check_trial(const Trial& trial) {
  Rig rig = settled_widest(trial);
  if (rig.subject().forward_mode() == nullptr) return {.vacuous = "this kind of case has no forward mode"};
  Survey survey(rig);
  Point& point = survey.point();
  if (auto outcome = unmeasurable(point)) return *outcome;

  Outcome outcome{.vacuous = "no tensor moves the outputs"};
  double largest = 0;
  for (const std::size_t slot : rig.differentiable())
    largest = std::fmax(largest, point.predictions.size(slot));
  const double epsilon = point.projector.epsilon();
  const double allowed = std::max(slack, std::min(close_agreement(epsilon), 0.25));
  for (const std::size_t slot : rig.differentiable()) {
    if (!point.predictions.finite(slot)) {
      outcome.blocked = Blocked{Owner::finite, "a gradient is not finite"};
      continue;
    }
    const double size = point.predictions.size(slot);
    double apart = 0;
    try {
      apart = distance(point.predictions.all(slot), products(point, slot));
    } catch (const LayerError& error) {
      enter_throw(outcome,
                  {error, trial.traits.tangent_rule ? Chooser::own_rule : Chooser::user, "in forward mode"});
      return outcome;
    }
    // A gradient that cancels to zero keeps the rounding of the others.
    if (std::max(apart, size) <= rounding_allowance(epsilon) * largest) continue;
    if (apart <= std::max(allowed, trial.tolerance_of(rig.slots()[slot])) * size +
                     rounding_allowance(epsilon) * largest) {
      outcome.verified = true;
      outcome.resolve(point.projector.precision(), resolution_of(apart / size, epsilon));
    } else if (!is_surrogate(trial, rig.slots()[slot])) {
      outcome.findings.push_back(about(
          rig.slots()[slot], kinds::mismatch,
          size > 0 ? phrase("its Jacobian-vector product differs from backward by {}", percent(apart / size))
                   : "its Jacobian-vector product is not zero, and backward is",
          "if the contract gradient passes, the forward-mode rule is the wrong one"));
    }
  }
  return outcome;
}

}  // namespace

Outcome check_forward_mode(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
