// A layer that was captured once still gives eager's outputs and gradients, on new inputs and new weights.

#include "contracts/contracts.h"
#include "core/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

Comparison compare_with_eager(Outcome& outcome, Rig& eager, Rig& captured) {
  captured.adopt(eager);
  const auto look = [&] { return observe(eager); };
  const Observation expected = look();
  return expect_same(outcome, expected, observe(captured), nudged(eager, look));
}

Outcome check_capture(const Trial& trial, std::string_view what) {
  Rig eager = settled(trial, Twin::shipped);
  Rig captured = settled(trial, Twin::shipped);
  captured.alter([what, pass = trial.pass()](Subject& subject) { subject.variant(what, pass); });
  const std::string lead =
      what == variants::traced ? "traced once" : "with forward and backward captured once";

  Outcome outcome;
  Comparison comparison = compare_with_eager(outcome, eager, captured);
  if (!comparison.same()) {
    return {.findings = {about(comparison.differences.front(), kinds::mismatch,
                               lead + ", it differs from eager at once",
                               "the capture drops or changes an operation")}};
  }
  // One tensor at a time, which names the one that was baked in. Inputs move far, to take other branches.
  for (std::size_t slot = 0; slot < eager.slots().size(); ++slot) {
    const Slot& tensor = eager.slots()[slot];
    if ((!tensor.is_weight() && tensor.role != Role::input) || tensor.dtype == Dtype::integer) continue;
    const Held kept = eager.point(slot);
    jitter(eager, first_point(trial), {.inputs = 0.5, .frozen = true, .only = slot});
    comparison = compare_with_eager(outcome, eager, captured);

    eager.assign(slot, kept);
    if (comparison.same()) continue;
    outcome.findings.push_back(about(tensor, Severity::failure, kinds::baked,
                                     phrase("{}, it does not follow a change of this tensor: {}", lead,
                                            comparison.differences.front().description),
                                     "its values were baked in at capture: look for item(), tolist(), a "
                                     "branch on them, or a cached copy"));
  }
  return outcome;
}

Outcome check_trial(const Trial& trial) {
  Outcome outcome = check_capture(trial, variants::traced);
  if (outcome.failed() || !outcome.verified) return outcome;
  try {
    outcome.absorb(check_capture(trial, variants::traced_with_backward));
  } catch (const Unsupported& lack) {
    outcome.findings.push_back({.severity = Severity::note,
                                .kind = kinds::unchecked,
                                .message = phrase("only the forward was captured: {}", lack.what())});
  }
  return outcome;
}

}  // namespace

Outcome check_pipeline(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
