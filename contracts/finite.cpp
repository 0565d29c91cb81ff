// Finite outputs give finite gradients, as built and jittered, in the layer's own precision.
#include <algorithm>

#include "contracts/contracts.h"
#include "harness/state/jitter.h"
#include "core/phrase.h"
#include "harness/slopes/survey.h"

namespace gradgate {
namespace {

template <class Bad>
std::optional<Finding> first_bad(const Reading& reading, const Bad& bad, std::string_view where) {
  const auto found = std::ranges::find_if(reading.values, bad);
  if (found == reading.values.end()) return std::nullopt;
  const Shape index = unravel(found - reading.values.begin(), reading.shape);
  return Finding{.tensor = reading.name,
                 .kind = std::isnan(*found) ? "nan" : "infinite",
                 .message = phrase("{} is {} at {} {} ({} of {} elements)", reading.label(),
                                   std::isnan(*found) ? "NaN" : "infinite", to_string(index), where,
                                   std::ranges::count_if(reading.values, bad), reading.values.size()),
                 .shape = reading.shape,
                 .index = index};
}

Outcome inspect(Rig& rig, Forward forward, std::string_view where) {
  const auto is_nan = [](double value) { return std::isnan(value); };
  const auto not_finite = [](double value) { return !std::isfinite(value); };
  rig.backward(random_upstream(forward, rig.trial().key()));
  Outcome outcome;
  bool infinite_outputs = false;
  for (const Reading& output : outputs_of(std::move(forward))) {
    infinite_outputs = infinite_outputs || std::ranges::any_of(output.values, not_finite);
    if (auto finding = first_bad(output, is_nan, where)) {
      finding->hint =
          "look for 0/0, a root or logarithm outside its domain, or a softmax over a fully masked row";
      outcome.findings.push_back(std::move(*finding));
    }
  }
  if (outcome.failed()) return outcome;

  for (const Reading& gradient : gradients_of(rig)) {
    outcome.verified = true;
    auto finding = first_bad(gradient, not_finite, where);
    if (!finding) continue;
    if (infinite_outputs) {
      finding->severity = Severity::warning;
      finding->hint = "some outputs are infinite too, so the gradient may rightly be";
      outcome.blocked = "some outputs are infinite, and so are gradients";
    } else {
      finding->message += ", though every output is finite";
      finding->hint =
          "look for a square root, norm or division at zero, or an overflow in a branch that is not "
          "selected: "
          "backward multiplies it by 0, which gives NaN";
    }
    outcome.findings.push_back(std::move(*finding));
  }
  if (!outcome.verified) outcome.vacuous = "no tensor gets a gradient";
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
