// Backward matches measured slopes: in float64, in the precision that ships, and in every layout.
#include <algorithm>

#include "contracts/contracts.h"
#include "contracts/gradient/layouts.h"
#include "contracts/support/slopes.h"
#include "core/phrase.h"
#include "harness/explain/blame.h"
#include "harness/slopes/thresholds.h"
#include "harness/slopes/twin.h"

namespace gradgate {
namespace {

/// A survey's judgements, apart from the tensors whose faults other contracts own.
struct Findings {
  Judgements judgements;
  std::vector<std::string> severed;
  std::vector<std::string> not_finite;
};

Findings survey_slots(Survey& survey, std::vector<std::size_t> slots) {
  const Rig& rig = survey.point().rig;
  Findings found;
  std::erase_if(slots, [&](std::size_t slot) {
    if (survey.point().predictions.finite(slot)) return false;
    found.not_finite.push_back(rig.slots()[slot].name);
    return true;
  });
  found.judgements = survey.run(slots);
  std::erase_if(found.judgements, [&](const auto& entry) {
    const auto& [slot, judgement] = entry;
    if (survey.point().predictions.reached(slot) || judgement.verdict == Verdict::inert) return false;
    if (is_surrogate(rig.trial(), rig.slots()[slot])) return false;
    if (judgement.verdict == Verdict::fail) found.severed.push_back(rig.slots()[slot].name);
    return true;
  });
  return found;
}

bool expects_failure(const Trial& trial, std::string_view contract) {
  return std::ranges::count(trial.declared.known_failures, contract, &KnownFailure::contract) > 0;
}

Outcome report(Point& point, const Findings& found) {
  Outcome outcome;
  note_left_out(outcome, point.projector);
  std::vector<Finding> failures = record(outcome, point, found.judgements);
  const bool custom = blame_stages(point, failures);
  if (!found.not_finite.empty()) {
    outcome.blocked = {Owner::finite, phrase("the gradient of {} is not finite", listing(found.not_finite))};
  }
  if (!found.severed.empty()) {
    outcome.blocked = {Owner::tape, phrase("no gradient reaches {}", listing(found.severed))};
    // What the cut spoils on its way is the same bug, unless a hand-written backward is wrong as well.
    if (!custom && !expects_failure(point.rig.trial(), "tape")) {
      for (Finding& finding : failures) {
        finding.severity = Severity::note;
        finding.hint = "the cut in the tape is the likely cause";
      }
    }
  }
  std::ranges::move(failures, std::back_inserter(outcome.findings));
  return outcome;
}

void add_layouts(Outcome& outcome, Rig& shipped, const Projector& projector) {
  if (!outcome.failed() && !outcome.blocked) outcome.absorb(check_layouts(shipped, projector));
}

/// The ladder decides in the rig's own precision, for the named tensors or, given none, for all.
Outcome check_alone(Rig& rig, const std::optional<std::vector<std::string>>& names = {}) {
  Survey survey(rig);
  if (auto outcome = unmeasurable(survey.point())) return *outcome;
  std::vector<std::size_t> slots = rig.differentiable();
  if (names)
    std::erase_if(slots, [&](auto slot) { return std::ranges::count(*names, rig.slots()[slot].name) == 0; });
  Outcome outcome = report(survey.point(), survey_slots(survey, slots));
  add_layouts(outcome, rig, survey.point().projector);
  return outcome;
}

/// No ladder works in 16 bits, so departing from the verified gradient is itself the failure.
Outcome fail_departures(const Rig& wide, const TwinComparison& twins, Dtype dtype) {
  Outcome outcome;
  for (const auto& [slot, apart] : twins.departing) {
    if (!std::isfinite(apart)) {
      outcome.blocked = {Owner::finite, phrase("the gradient of {} is not finite", wide.slots()[slot].name)};
      continue;
    }
    outcome.findings.push_back(
        about(wide.slots()[slot], Severity::failure, kinds::precision,
              phrase("in {} backward is {} from the verified float64 gradient, far beyond its rounding",
                     to_string(dtype), percent(apart)),
              "look for an overflow, an underflow or a long sum in the narrow type; accumulate in float32"));
  }
  return outcome;
}

Dtype coarsest_dtype(const Rig& rig) {
  Dtype dtype = Dtype::float64;
  for (const std::size_t slot : rig.differentiable()) {
    if (epsilon(rig.slots()[slot].dtype) > epsilon(dtype)) dtype = rig.slots()[slot].dtype;
  }
  return dtype;
}

/// For tensors that pass in float64,
/// and whose gradient on the same engine differs in the precision that ships.
Outcome check_precision(const Rig& wide, Rig& shipped, const TwinComparison& twins,
                        const std::vector<std::string>& names) {
  const Dtype dtype = coarsest_dtype(shipped);
  if (is_16_bit(epsilon(dtype)) && twins.outputs_agree) return fail_departures(wide, twins, dtype);
  Outcome outcome = check_alone(shipped, names);
  outcome.resolutions.clear();
  for (Finding& finding : outcome.findings) {
    if (finding.severity != Severity::failure || finding.kind == kinds::layout) continue;
    finding.kind = kinds::precision;
    finding.message = phrase("right in float64, but in {} {}", to_string(dtype), finding.message);
    finding.hint =
        "look for an overflow, an underflow or a cancellation in the backward, or a kernel for this type";
  }
  const bool close =
      std::ranges::all_of(twins.departing, [](const auto& entry) { return entry.second < coarsest; });
  if (outcome.undecided && (close || !twins.outputs_agree)) {
    outcome.findings.push_back(
        {.severity = twins.outputs_agree ? Severity::note : Severity::warning,
         .kind = kinds::unchecked,
         .message = phrase("verified in float64 only: {} gives other results, and is too coarse to measure",
                           to_string(dtype))});
    outcome.undecided.reset();
  }
  return outcome;
}

std::vector<std::size_t> slots_of(const Judgements& judgements) {
  std::vector<std::size_t> slots;
  for (const auto& entry : judgements) slots.push_back(entry.first);
  return slots;
}

/// On the reference engine float64 gives the verdict, and the precision that ships must bear it out.
Outcome check_reference(Survey& survey) {
  Rig& wide = survey.point().rig;
  Findings found = survey_slots(survey, wide.differentiable());
  Outcome outcome = report(survey.point(), found);
  if (outcome.failed() || outcome.blocked) return outcome;
  std::erase_if(found.judgements, [](const auto& entry) {
    return entry.second.verdict == Verdict::fail || entry.second.verdict == Verdict::inconclusive;
  });
  Rig shipped = settled(wide.trial(), Twin::shipped);
  const TwinComparison twins = compare_with_twin(survey, shipped, slots_of(found.judgements));
  std::vector<std::string> doubted;
  for (const auto& [slot, judgement] : found.judgements) {
    if (!twins.outputs_agree || twins.departing.contains(slot)) doubted.push_back(wide.slots()[slot].name);
  }
  if (doubted.empty()) {
    add_layouts(outcome, shipped, survey.point().projector);
  } else {
    outcome.absorb(check_precision(wide, shipped, twins, doubted));
  }
  return outcome;
}

/// Another engine takes over the reference's verdict on each tensor where it computes the same, and is no
/// better resolved than that comparison.
Outcome check_engine(Survey& survey) {
  Rig& wide = survey.point().rig;
  Findings found = survey_slots(survey, wide.differentiable());
  Rig shipped = settled(wide.trial(), Twin::shipped);
  const TwinComparison twins = compare_with_twin(survey, shipped, wide.differentiable());
  if (!twins.outputs_agree) return check_alone(shipped);

  std::vector<std::string> doubted;
  for (const std::size_t slot : shipped.differentiable()) {
    const std::string& name = shipped.slots()[slot].name;
    const auto twin = wide.find(name);
    if (twin && twins.agreeing.contains(*twin)) continue;
    doubted.push_back(name);
    if (twin) found.judgements.erase(*twin);
    std::erase(found.severed, name);
    std::erase(found.not_finite, name);
  }
  for (auto& [slot, judgement] : found.judgements) {
    if (judgement.verdict != Verdict::pass || !twins.agreeing.contains(slot)) continue;
    judgement.resolution = std::max(judgement.resolution, projection_loss * twins.agreeing.at(slot));
  }
  Outcome outcome = report(survey.point(), found);
  if (doubted.empty()) {
    add_layouts(outcome, shipped, survey.point().projector);
  } else {
    outcome.absorb(check_alone(shipped, doubted));
  }
  return outcome;
}

Outcome check_trial(const Trial& trial) {
  const bool on_reference = trial.engine == host_engine;
  const bool ships_wide = on_reference && !trial.shipped_types.empty() &&
                          std::ranges::all_of(trial.shipped_types, [](const auto& entry) {
                            return entry.second == Dtype::float64;
                          });
  std::string why_not;
  std::optional<Rig> wide = ships_wide ? std::nullopt : settled_wide(trial, &why_not);
  if (!wide) {
    Rig shipped = settled(trial, Twin::shipped);
    Outcome outcome = check_alone(shipped);
    if (ships_wide) return outcome;
    outcome.findings.push_back({.severity = Severity::note,
                                .kind = kinds::no_float64,
                                .message = "measured in the layer's own precision only: " + why_not});
    return outcome;
  }
  Survey survey(*wide);
  if (auto outcome = unmeasurable(survey.point())) return *outcome;
  return on_reference ? check_reference(survey) : check_engine(survey);
}

}  // namespace

Outcome check_gradient(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
