// Finite outputs give finite gradients, as built and jittered, in the layer's own precision.
#include <algorithm>

#include "contracts/gradients/gradients.h"
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"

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

/// The positions of the infinite outputs, if each is minus infinity, as a mask is, and some are finite.
std::optional<std::vector<std::size_t>> masked_positions(const Forward& forward) {
  std::vector<std::size_t> positions;
  std::size_t position = 0;
  for (const Output& output : forward.outputs) {
    for (const double value : output.values) {
      if (value == INFINITY) return std::nullopt;
      if (value == -INFINITY) positions.push_back(position);
      ++position;
    }
  }
  return positions.size() < position ? std::optional(positions) : std::nullopt;
}

/// A mask stays where it is when the tensors move. An output that is infinite by chance does not.
bool has_only_masks(Rig& rig, const Forward& forward) {
  const auto masked = masked_positions(forward);
  if (!masked) return false;
  TemporaryMove away = displace(rig, rig.trial().key().fork("masks"), short_reach);
  bool stay = false;
  try {
    stay = masked == masked_positions(rig.forward());
  } catch (const LayerError&) {
    stay = false;
  }
  away.go_back();
  return stay;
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

  const Observation gradients = gradients_of(rig);
  const bool masks = infinite_outputs && has_only_masks(rig, forward);
  for (const Reading& gradient : gradients) {
    outcome.verified = true;
    auto finding = first_bad(gradient, gradient.values->summarise().not_finite, where);
    if (!finding) continue;
    if (infinite_outputs && !masks) {
      finding->severity = Severity::warning;
      finding->hint = "some outputs are infinite too, so the gradient may rightly be";
      undefined = true;
    } else {
      finding->message +=
          masks ? ", though every output is finite or masked" : ", though every output is finite";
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

/// Inputs that give NaN outputs are outside the layer's domain, which is no fault.
std::optional<Finding> nan_when_scaled(Rig& rig, double factor) {
  constexpr double largest_moderate = 1e4;
  std::vector<Shift> shifts;
  for (const std::size_t slot : rig.differentiable()) {
    if (!rig.slots()[slot].is_input() || rig.point(slot)->summarise().largest * factor > largest_moderate)
      continue;
    shifts.push_back(
        {slot, {.direction = rig.direction_in(std::nullopt, rig.whole(slot)), .factor = factor}});
  }
  if (shifts.empty()) return std::nullopt;
  TemporaryMove away(rig, shifts);
  std::optional<Finding> finding;
  try {
    const Forward forward = rig.forward();
    rig.backward(random_upstream(forward, rig.trial().key()));
    const auto has_nan = [](const Reading& reading) { return reading.values->summarise().nan.count > 0; };
    for (const Reading& gradient :
         std::ranges::any_of(outputs_of(forward), has_nan) ? Observation() : gradients_of(rig)) {
      finding = first_bad(gradient, gradient.values->summarise().nan,
                          factor > 1 ? "with inputs 100 times larger" : "with inputs 100 times smaller");
      if (finding) break;
    }
  } catch (const LayerError&) {
    finding.reset();
  }
  away.go_back();
  return finding;
}

Outcome check_trial(const Trial& trial) {
  Rig rig = settled(trial, Twin::shipped);
  Outcome outcome = inspect(rig, rig.forward(), "as built");
  if (!outcome.failed()) outcome.absorb(inspect(rig, jitter(rig, first_point(trial)), "at a nearby point"));
  for (const double factor : {100.0, 0.01}) {
    if (!outcome.findings.empty() || !outcome.verified) break;
    if (std::optional<Finding> finding = nan_when_scaled(rig, factor)) {
      finding->severity = Severity::warning;
      finding->kind = kinds::range;
      finding->hint =
          "look for an exponential that overflows or a square that underflows, and use the stable form, such "
          "as softplus or logsumexp";
      outcome.findings.push_back(std::move(*finding));
    }
  }
  return outcome;
}

}  // namespace

Outcome check_finite(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
