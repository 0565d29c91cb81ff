// Outputs and gradients are finite, as built and jittered, in the layer's own precision.
#include <algorithm>

#include "contracts/gradients/gradients.h"
#include "contracts/support/not_finite.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"
#include "harness/subject/unwritten.h"

namespace gradgate {
namespace {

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

void blame_unwritten_memory(Finding& finding, const Snapshot& values) {
  const Occurrences nan = values.summarise().nan;
  if (nan.count == 0 || !is_unwritten(values.at(nan.first))) return;
  finding.hint =
      "it comes from memory that the layer allocates with empty and never writes, which gradgate fills with "
      "NaN";
}

Outcome inspect(Rig& rig, const Forward& forward, std::string_view where) {
  rig.backward(random_upstream(forward, rig.trial().key()));
  const Observation outputs = outputs_of(forward);
  const Observation gradients = gradients_of(rig);
  const auto is_infinite = [](const Reading& output) {
    return output.values->summarise().not_finite.count > 0;
  };
  const bool masks = std::ranges::any_of(outputs, is_infinite) && has_only_masks(rig, forward);
  Outcome outcome{.vacuous = "no tensor gets a gradient"};
  for (const Reading& output : outputs) {
    const Summary summary = output.values->summarise();
    outcome.verified =
        outcome.verified || (rig.trial().declared.forward_only && output.dtype != Dtype::integer);
    auto finding =
        first_not_finite(output, masks || summary.nan.count > 0 ? summary.nan : summary.not_finite, where);
    if (!finding) continue;
    finding->hint =
        summary.nan.count > 0
            ? "look for 0/0, a root or logarithm outside its domain, or a softmax over a fully masked row"
            : "look for a logarithm of zero, a division by zero, or an exponential that overflows";
    blame_unwritten_memory(*finding, *output.values);
    outcome.findings.push_back(std::move(*finding));
  }
  const bool only_infinite = std::ranges::count(outcome.findings, kinds::nan.name, &Finding::kind) == 0;
  for (const Reading& gradient : only_infinite ? gradients : Observation()) {
    outcome.verified = true;
    auto finding = first_not_finite(gradient, gradient.values->summarise().not_finite, where);
    if (!finding) continue;
    if (masks || std::ranges::none_of(outputs, is_infinite)) {
      finding->message +=
          masks ? ", though every output is finite or masked" : ", though every output is finite";
      finding->hint = gradient_not_finite_hint;
    }
    blame_unwritten_memory(*finding, *gradient.values);
    outcome.findings.push_back(std::move(*finding));
  }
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
