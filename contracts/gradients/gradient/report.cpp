// From the judgements of a survey to the findings of the contract gradient.
#include <algorithm>

#include "contracts/gradients/gradient/layouts.h"
#include "contracts/gradients/gradient/parts.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/explain/blame.h"
#include "harness/explain/recognise.h"
#include "harness/slopes/thresholds.h"

namespace gradgate {
namespace {

bool expects_failure(const Trial& trial, std::string_view contract) {
  return std::ranges::count(trial.declared.known_failures, contract, &KnownFailure::contract) > 0;
}

/// Proving and explaining a failure costs several times what a pass does. Where forwards are costly or
/// failures are many, that is done once for each tensor, unless its error is now much larger.
const Finding* repeated_failure(const Point& point, std::size_t slot) {
  const std::vector<Finding>* reported = point.rig.trial().reported;
  if (reported == nullptr || (!point.is_large() && reported->size() <= most_tensors_of_a_kernel) ||
      !is_float64(point.projector.epsilon()) || !point.predictions.reached(slot))
    return nullptr;
  const auto earlier = std::ranges::find(*reported, point.rig.slots()[slot].name, &Finding::tensor);
  return earlier != reported->end() && recognise(point, slot, *earlier) ? &*earlier : nullptr;
}

}  // namespace

Findings survey_slots(Survey& survey, std::vector<std::size_t> slots) {
  const Rig& rig = survey.point().rig;
  Findings found;
  std::erase_if(slots, [&](std::size_t slot) {
    if (survey.point().predictions.finite(slot)) return false;
    found.not_finite.push_back(rig.slots()[slot].name);
    return true;
  });
  std::erase_if(slots, [&](std::size_t slot) {
    const Finding* earlier = repeated_failure(survey.point(), slot);
    if (earlier != nullptr) found.repeated.push_back(*earlier);
    return earlier != nullptr;
  });
  found.judgements = survey.run(slots);
  std::erase_if(found.judgements, [&](const auto& entry) {
    const auto& [slot, judgement] = entry;
    if (survey.point().predictions.reached(slot) || judgement.verdict == Verdict::inert) return false;
    if (may_be_cut(rig.trial(), rig.slots()[slot])) return false;
    if (judgement.verdict == Verdict::fail) found.severed.push_back(rig.slots()[slot].name);
    return true;
  });
  return found;
}

Outcome report(Point& point, const Findings& found) {
  Outcome outcome;
  note_left_out(outcome, point.projector);
  for (const Slot& slot : point.rig.slots()) {
    if (slot.float8)
      outcome.findings.push_back(about(slot, kinds::constant, "held constant, as float8 has no slope"));
  }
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
        finding.exemption = exemptions::behind_cut;
        finding.hint = "the cut in the tape is the likely cause";
      }
    }
  }
  std::ranges::move(failures, std::back_inserter(outcome.findings));
  std::ranges::copy(found.repeated, std::back_inserter(outcome.findings));
  return outcome;
}

void add_layouts(Outcome& outcome, Rig& shipped, const Projector& projector) {
  if (!outcome.failed() && !outcome.blocked) outcome.absorb(check_layouts(shipped, projector));
}

void list_unresolved(Outcome& outcome, Dtype dtype, const std::vector<std::string>& names) {
  if (names.empty()) return;
  outcome.skip(
      Reason::rounding, phrase("some gradients in {}", to_string(dtype)),
      phrase("verified in float64, but in {} mostly rounding: {}", to_string(dtype), listing(names)));
}

}  // namespace gradgate
