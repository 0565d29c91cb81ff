// Finite outputs give finite gradients, as built and jittered, in the layer's own precision.
#include <algorithm>

#include "contracts/contracts.h"
#include "core/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

std::optional<Finding> first_bad(const Reading& reading, Occurrences bad, std::string_view where) {
  if (bad.count == 0) return std::nullopt;
  const Shape index = unravel(bad.first, reading.shape);
  const bool nan = std::isnan(reading.values->at(bad.first));
  return Finding{
      .tensor = reading.name,
      .kind = nan ? kinds::nan : kinds::infinite,
      .message = phrase("{} is {} at {} {} ({} of {} elements)", reading.label(), nan ? "NaN" : "infinite",
                        to_string(index), where, bad.count, reading.values->size()),
      .shape = reading.shape,
      .index = index};
}

Outcome inspect(Rig& rig, const Forward& forward, std::string_view where) {
  rig.backward(random_upstream(forward, rig.trial().key()));
  Outcome outcome;
  bool infinite_outputs = false;
  bool undefined = false;
  for (const Reading& output : outputs_of(forward)) {
    const Summary summary = output.values->summarise();
    infinite_outputs = infinite_outputs || summary.not_finite.count > 0;
    if (auto finding = first_bad(output, summary.nan, where)) {
      finding->hint =
          "look for 0/0, a root or logarithm outside its domain, or a softmax over a fully masked row";
      outcome.findings.push_back(std::move(*finding));
    }
  }
  if (outcome.failed()) return outcome;

  for (const Reading& gradient : gradients_of(rig)) {
    outcome.verified = true;
    auto finding = first_bad(gradient, gradient.values->summarise().not_finite, where);
    if (!finding) continue;
    if (infinite_outputs) {
      finding->severity = Severity::warning;
      finding->hint = "some outputs are infinite too, so the gradient may rightly be";
      undefined = true;
    } else {
      finding->message += ", though every output is finite";
      finding->hint =
          "look for a square root, norm or division at zero, or an overflow in a branch that is not "
          "selected: backward multiplies it by 0, which gives NaN";
    }
    outcome.findings.push_back(std::move(*finding));
  }
  if (!outcome.verified) outcome.vacuous = "no tensor gets a gradient";
  if (undefined)
    outcome = {.findings = outcome.findings, .vacuous = "some outputs are infinite, and so are gradients"};
  return outcome;
}

Outcome check_trial(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  Outcome outcome = inspect(rig, rig.forward(), "as built");
  if (!outcome.failed()) outcome.absorb(inspect(rig, jitter(rig, first_point(trial)), "at a nearby point"));
  return outcome;
}

}  // namespace

Outcome check_finite(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
