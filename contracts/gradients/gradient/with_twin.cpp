// The contract gradient for a layer that has a twin in float64.
#include <algorithm>

#include "contracts/gradients/gradient/parts.h"
#include "contracts/support/departures.h"
#include "harness/base/phrase.h"
#include "harness/slopes/thresholds.h"

namespace gradgate {
namespace {

constexpr const char* precision_hint =
    "look for a kernel of this type's own, or for an overflow, an underflow or a long sum in the backward";

/// For a layer that is right in float64, and whose outputs in the type that ships are others.
Outcome check_apart(Rig& shipped) {
  const Dtype dtype = shipped.precision();
  Outcome outcome = check_alone(shipped);
  for (Finding& finding : outcome.findings) {
    if (!is_failure(finding) || finding.kind == kinds::layout) continue;
    finding.kind = kinds::precision;
    finding.message = phrase("right in float64, but in {} {}", to_string(dtype), finding.message);
    finding.hint = precision_hint;
  }
  if (outcome.undecided) {
    outcome.skip(Reason::rounding, std::string(to_string(dtype)),
                 "it gives other results than float64, and is too coarse to measure");
    outcome.undecided.reset();
  }
  return outcome;
}

bool is_verified(const Findings& found, std::size_t slot) {
  const auto judged = found.judgements.find(slot);
  return judged != found.judgements.end() &&
         (judged->second.verdict == Verdict::pass || judged->second.verdict == Verdict::inert);
}

/// Adds the failures and resolutions of the gradients that float64 has verified.
void hold_to_twin(Outcome& outcome, Rig& wide, Rig& shipped, const std::vector<TwinTensor>& gradients) {
  const Dtype dtype = shipped.precision();
  const std::vector<std::string> excused = lost_to_rounding(wide, shipped, gradients);
  std::vector<std::string> unresolved = excused;
  for (const TwinTensor& gradient : gradients) {
    const std::string& name = gradient.expected.name;
    if (std::ranges::count(excused, name) > 0) continue;
    if (!gradient.finite) {
      outcome.blocked = {Owner::finite, phrase("the gradient of {} is not finite", name)};
    } else if (gradient.departs) {
      Finding finding = departure(gradient);
      finding.kind = kinds::precision;
      finding.message = phrase("right in float64, but in {} backward {}", to_string(dtype), finding.message);
      finding.hint = precision_hint;
      outcome.findings.push_back(std::move(finding));
    } else if (gradient.resolution >= 1) {
      unresolved.push_back(name);
    } else if (!gradient.cancels) {
      outcome.resolve(dtype, gradient.resolution);
    }
  }
  list_unresolved(outcome, dtype, unresolved);
}

/// Outputs that cancel move in steps, so their slopes would say nothing of a backward that matches float64.
bool only_outputs_cancel(const Twins& twins) {
  return std::ranges::none_of(twins.gradients, &TwinTensor::departs) &&
         std::ranges::all_of(twins.outputs, [](const TwinTensor& output) {
           return !output.departs || output.below_rounding;
         });
}

Outcome check_own_twin(Survey& survey, const Findings& found) {
  Rig& wide = survey.point().rig;
  Outcome outcome = report(survey.point(), found);
  if (outcome.failed() || outcome.blocked) return outcome;

  Rig shipped = settled(wide.trial(), Twin::shipped);
  Twins twins = compare_twins(wide, shipped);
  if (!twins.outputs_agree() && !only_outputs_cancel(twins)) {
    outcome.absorb(check_apart(shipped));
    return outcome;
  }
  std::erase_if(twins.gradients,
                [&](const TwinTensor& each) { return !is_verified(found, *wide.find(each.expected.name)); });
  hold_to_twin(outcome, wide, shipped, twins.gradients);
  add_layouts(outcome, shipped, survey.point().projector);
  return outcome;
}

/// Other code, on another engine or beside an oracle, takes over the verdict on each tensor where it computes
/// the same. Where it does not, it may have approximations of its own, and is measured alone if its type
/// allows.
Outcome check_other_twin(Survey& survey, Findings found) {
  Rig& wide = survey.point().rig;
  Rig shipped = settled(wide.trial(), Twin::shipped);
  Twins twins = compare_twins(wide, shipped);
  if (!twins.outputs_agree() || twins.gradients.empty()) return check_alone(shipped);

  const bool measurable = !is_16_bit(epsilon(twins.precision));
  std::erase_if(twins.gradients, [&](const TwinTensor& each) {
    return each.departs && (measurable || !is_verified(found, *wide.find(each.expected.name)));
  });
  std::vector<std::string> doubted;
  for (const std::size_t slot : shipped.differentiable()) {
    const std::string& name = shipped.slots()[slot].name;
    const auto twin = wide.find(name);
    if (std::ranges::any_of(twins.gradients,
                            [&](const TwinTensor& each) { return each.expected.name == name; }))
      continue;
    const bool unreached = twin && !survey.point().predictions.reached(*twin) && !shipped.has_gradient(slot);
    if (unreached && wide.twin() != Twin::oracle) continue;
    doubted.push_back(name);
    if (twin) found.judgements.erase(*twin);
    std::erase(found.severed, name);
    std::erase(found.not_finite, name);
  }
  Outcome outcome = report(survey.point(), found);
  if (!outcome.failed() && !outcome.blocked) hold_to_twin(outcome, wide, shipped, twins.gradients);
  // The float64 that was measured is the twin's, and says nothing of this engine.
  if (shipped.precision() != Dtype::float64) outcome.resolutions.erase(Dtype::float64);
  if (doubted.empty()) {
    add_layouts(outcome, shipped, survey.point().projector);
  } else {
    outcome.absorb(check_alone(shipped, doubted));
  }
  return outcome;
}

}  // namespace

Outcome check_with_twin(Survey& wide) {
  Rig& rig = wide.point().rig;
  Findings found = survey_slots(wide, rig.differentiable());
  const bool own = rig.trial().engine == host_engine && rig.twin() == Twin::float64;
  return own ? check_own_twin(wide, found) : check_other_twin(wide, std::move(found));
}

}  // namespace gradgate
