// A gradient step lowers a loss, and every parameter that is not inert keeps its update.
#include <algorithm>

#include "contracts/gradients/effects/effects.h"
#include "contracts/gradients/gradients.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/slopes/thresholds.h"
#include "harness/state/jitter.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// A randomly weighted sum of the outputs, measured from its value at the start.
double loss_change(const Forward& start, const Forward& now, const std::vector<Values>& upstream) {
  double change = 0;
  for (std::size_t i = 0; i < upstream.size(); ++i) {
    if (upstream[i].empty()) continue;
    if (i >= now.outputs.size() || now.outputs[i].values.size() != upstream[i].size()) return NAN;
    for (std::size_t j = 0; j < upstream[i].size(); ++j) {
      if (upstream[i][j] != 0)
        change += upstream[i][j] * (now.outputs[i].values[j] - start.outputs[i].values[j]);
    }
  }
  return change;
}

struct Update {
  std::size_t slot = 0;
  SnapshotPtr before;
  SnapshotPtr gradient;
  double rate = 0;  ///< Makes the largest element of a full step the tensor's typical one.
};

std::vector<Update> updates_of(Rig& rig, Outcome& outcome) {
  std::vector<Update> updates;
  for (const std::size_t slot : rig.differentiable()) {
    if (rig.slots()[slot].role != Role::parameter) continue;
    const SnapshotPtr gradient = rig.gradient(slot);
    const Summary summary = gradient->summarise();
    if (!std::isfinite(summary.norm)) outcome.blocked = {Owner::finite, "a gradient is not finite"};
    if (summary.largest > 0)
      updates.push_back({slot, rig.point(slot), gradient, rig.typical(slot) / summary.largest});
  }
  return updates;
}

void take_step(Rig& rig, const std::vector<Update>& updates, double step) {
  for (const Update& update : updates) {
    rig.assign(update.slot, update.before);
    rig.move({update.slot,
              {.motion = Motion::add,
               .direction = rig.direction_in({}, rig.whole(update.slot)),
               .reach = -step * update.rate,
               .addend = update.gradient}});
  }
}

/// Parameters that a step changed, and that after the next forward are as they were.
std::vector<Finding> lost_updates(Rig& rig, const std::vector<Update>& updates) {
  std::vector<Finding> findings;
  for (const Update& update : updates) {
    if (rig.holds_point(update.slot) || rig.read(update.slot)->first_difference(*update.before)) continue;
    findings.push_back(about(rig.slots()[update.slot], kinds::not_updated,
                             "a gradient step was written to it, and after the next forward it is as before",
                             "the layer puts back an old copy of it, or the write went to a temporary"));
  }
  return findings;
}

Outcome check_trial(const Trial& trial) {
  Rig rig = settled_widest(trial);
  const Forward start = jitter(rig, first_point(trial));
  const std::vector<Values> upstream = random_upstream(start, trial.key());
  rig.backward(upstream);
  Outcome outcome{.vacuous = "no parameter gets a gradient"};
  const std::vector<Update> updates = updates_of(rig, outcome);
  if (updates.empty() || outcome.blocked) return outcome;

  for (int rung = 1; std::pow(widest_step, rung) > std::max(epsilon_of(rig), 1e-9); ++rung) {
    take_step(rig, updates, std::pow(widest_step, rung));
    double change = NAN;
    try {
      change = loss_change(start, rig.forward(), upstream);
    } catch (const LayerError&) {
      continue;  // Too wide for the layer's domain.
    }
    outcome.findings = lost_updates(rig, updates);
    if (outcome.failed()) return outcome;
    if (change < 0) return {.verified = true, .measures = {{"step", std::pow(widest_step, rung)}}};
  }

  if (trial.declared.surrogate || !trial.traits.straight_through.empty())
    return not_measured(Reason::declared, "no step against a surrogate gradient lowers the loss");
  if (!trial.vouched) {
    return {.blocked =
                Blocked{Owner::gradient, "no step lowers the loss, but the gradient is not known to be right",
                        Blocked::Otherwise::resume}};
  }
  // Where every parameter is inert, its gradient is rounding and leads nowhere.
  Survey survey(rig);
  std::vector<std::size_t> slots;
  slots.reserve(updates.size());
  for (const Update& update : updates) slots.push_back(update.slot);
  for (const auto& [slot, judgement] : probe(survey.point(), slots)) {
    if (judgement.verdict != Verdict::pass) continue;
    outcome.findings.push_back(about(rig.slots()[slot], kinds::no_descent,
                                     "no step against the gradient lowers the loss",
                                     "the forward may not see the update: look for a copy of the weights"));
  }
  outcome.vacuous = "no parameter moves the outputs";
  return outcome;
}

}  // namespace

Outcome check_training(const Trials& trials) {
  Outcome outcome = over(trials, check_trial);
  std::vector<Finding> stuck = stuck_parameters(trials);
  if (!stuck.empty() && !trials.front().vouched) {
    outcome.absorb({.blocked = Blocked{Owner::gradient,
                                       "a parameter never trains, but the gradient is not known to be right",
                                       Blocked::Otherwise::resume}});
  } else {
    outcome.absorb({.findings = std::move(stuck)});
  }
  return outcome;
}

}  // namespace gradgate
