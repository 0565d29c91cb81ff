// The contract gradient for a layer that has no float64 twin to lean on.
#include <algorithm>
#include <cmath>

#include "contracts/gradients/gradient/parts.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/compare/error_model.h"
#include "harness/explain/diagnose.h"
#include "harness/slopes/integral.h"
#include "harness/slopes/thresholds.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

Finding wrong_integral(const Rig& rig, const Slot& slot, const Integral& integral, const std::string& where) {
  Finding finding =
      about(slot, kinds::mismatch,
            phrase("backward differs from the change of the outputs by {}", percent(integral.error)),
            rig.trial().how_to("mismatch", hints::mismatch));
  if (integral.factor && std::abs(*integral.factor) < 0.01) {
    finding.kind = kinds::zero;
    finding.message = "backward gives zeros, but the outputs move with this tensor";
    finding.hint = hints::zero;
  } else if (integral.factor) {
    finding.kind = std::abs(*integral.factor + 1) < 0.05 ? kinds::sign : kinds::scaled;
    finding.message = phrase("backward is {:.{}g} times the measured slope", *integral.factor,
                             integral.error < 0.01 ? 5 : 3);
    finding.hint = hints::scaled;
  }
  if (!where.empty()) {
    finding.kind = kinds::localised;
    finding.message = phrase("in {}, whose gradient is far below the rest, {}", where, finding.message);
  }
  finding.error = integral.error;
  return finding;
}

/// Gives integrals the tensors that the ladder could not fail. In float32 they sharpen its passes, and in 16
/// bits, where there is no ladder, they decide. Those that they fail leave `found`, and those that rounding
/// hides move to `hidden`.
Outcome integrate_slots(Point& point, Findings& found, std::vector<std::string>& hidden) {
  Rig& rig = point.rig;
  const Dtype dtype = point.projector.precision();
  const bool decides = is_16_bit(epsilon(dtype));
  Outcome outcome;
  std::vector<std::string> unresolved;
  std::erase_if(found.judgements, [&](auto& entry) {
    const std::size_t index = entry.first;
    Judgement& judgement = found.judgements.at(index);
    const Slot slot = rig.slots()[index];
    if (judgement.verdict == Verdict::fail || is_surrogate(rig.trial(), slot)) return false;
    if (judgement.verdict == Verdict::inert && !point.predictions.reached(index)) return false;

    const Integral whole = integrate(rig, index);
    // The ladder has already ruled out so large an error, so it is a jump that the integral saw.
    const bool overruled = judgement.verdict == Verdict::pass && whole.error > judgement.resolution;
    if (whole.verdict == Verdict::fail && !overruled) {
      outcome.findings.push_back(wrong_integral(rig, slot, whole, ""));
      return true;
    }
    if (whole.verdict == Verdict::pass &&
        (judgement.verdict != Verdict::pass || whole.resolution < judgement.resolution)) {
      judgement.verdict = Verdict::pass;
      judgement.resolution = whole.resolution;
    } else if (decides) {
      judgement = {.verdict = whole.verdict, .obstacle = whole.obstacle};
      if (whole.verdict == Verdict::inconclusive && whole.obstacle == Obstacle::precision) {
        unresolved.push_back(slot.name);
        return true;
      }
    }
    if (judgement.verdict != Verdict::pass) return false;

    const WeakPart weak = weak_part(rig, index);
    if (!weak.elements) return false;
    const Integral part = integrate(rig, index, weak.elements);
    // Rounding in the backward is of the whole tensor's size, so only a gross error counts in a weak part.
    if (part.verdict != Verdict::fail || part.error < widest_agreement) return false;
    outcome.findings.push_back(wrong_integral(rig, slot, part, weak.description));
    return true;
  });
  if (!unresolved.empty()) outcome.undecided = {Obstacle::precision, unresolved.front() + ": "};
  hidden = std::move(unresolved);
  return outcome;
}

/// A layer scale of 1e-5 hides all that lies behind it. The backward must be right at any weights, so these
/// tensors are measured where the tiny weights are of ordinary size. Returns whether there were any.
bool enlarge_tiny_weights(Rig& rig) {
  bool found = false;
  for (std::size_t slot = 0; slot < rig.slots().size(); ++slot) {
    const double level = rig.point(slot)->summarise().level;
    if (!rig.slots()[slot].is_weight() || rig.slots()[slot].dtype == Dtype::integer ||
        !(level > 0 && level < 0.1))
      continue;
    // A matrix that is scaled to its fan-in is not tiny.
    const Shape& shape = rig.slots()[slot].shape;
    const double usual =
        shape.size() < 2
            ? 1
            : std::sqrt(static_cast<double>(shape.front()) / static_cast<double>(rig.slots()[slot].size()));
    if (level > usual / 8) continue;
    rig.subject().displace(slot, *rig.point(slot), scaling(rig, slot, usual / level).by, Route::in_place);
    found = true;
  }
  rig.resync();
  rig.subject().flush_caches();
  return found;
}

}  // namespace

Outcome check_alone(Rig& rig, const std::optional<std::vector<std::string>>& names) {
  Survey survey(rig);
  Point& point = survey.point();
  if (auto outcome = unmeasurable(point)) return *outcome;
  std::vector<std::size_t> slots = rig.differentiable();
  if (names)
    std::erase_if(slots, [&](auto slot) { return std::ranges::count(*names, rig.slots()[slot].name) == 0; });

  const double epsilon = point.projector.epsilon();
  std::vector<std::size_t> without_ladder;
  std::erase_if(slots, [&](std::size_t slot) {
    if (!is_16_bit(epsilon) || !point.predictions.reached(slot) || !point.predictions.finite(slot))
      return false;
    without_ladder.push_back(slot);
    return true;
  });
  Findings found = survey_slots(survey, slots);
  for (const std::size_t slot : without_ladder) found.judgements[slot] = {.obstacle = Obstacle::precision};

  // What a failure or a cut spoils on its way would only add to the noise.
  const bool sound = found.severed.empty() && !(rig.trial().stale && !rig.trial().flush) &&
                     failures_in(rig, found.judgements).empty();
  Outcome integrals;
  std::vector<std::string> hidden;
  if (!is_float64(epsilon) && (sound || is_16_bit(epsilon)))
    integrals = integrate_slots(survey.point(), found, hidden);
  Outcome outcome = report(survey.point(), found);
  add_layouts(integrals.failed() ? integrals : outcome, rig, survey.point().projector);
  if (!hidden.empty() && !outcome.failed() && !integrals.failed() && enlarge_tiny_weights(rig))
    integrals = check_alone(rig, hidden);
  outcome.absorb(std::move(integrals));
  return outcome;
}

}  // namespace gradgate
