// The backward's own derivative matches its measured slopes.
#include "contracts/gradients/gradients.h"
#include "contracts/support/slopes.h"
#include "harness/subject/variant.h"

namespace gradgate {
namespace {

Outcome check_trial(const Trial& trial) {
  Rig rig = settled_widest(trial);
  rig.alter([pass = trial.pass()](Subject& subject) { subject.variant(variants::gradients, pass); });
  rig.settle();
  // A gradient that claims no gradient of its own, and yet moves, is the commonest fault here.
  Survey survey(rig, {.every_output = true});
  if (auto outcome = unmeasurable(survey.point())) return *outcome;
  Outcome outcome;
  for (Finding& finding : record(outcome, survey.point(), survey.run(rig.differentiable()))) {
    finding.message = "differentiating the gradients: " + finding.message;
    finding.hint =
        "the backward must be made of differentiable operators, on saved inputs or outputs that keep their "
        "history";
    outcome.findings.push_back(std::move(finding));
  }
  return outcome;
}

}  // namespace

Outcome check_second_order(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
