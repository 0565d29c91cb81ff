// At the point as built, kinks included, backward lies between the one-sided slopes.
#include <algorithm>

#include "contracts/gradients/gradients.h"
#include "contracts/support/slopes.h"
#include "harness/base/phrase.h"
#include "harness/slopes/thresholds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// Both one-sided slopes at two steps, which tells a kink from curvature.
class Bracketing {
 public:
  Bracketing(const Projector& projector, const Direction& direction, double coarsest_epsilon)
      : projector_(projector),
        // Wide enough that a kink still counts as here when rounding has put it just beside the point.
        wide_(measure(projector, direction, is_float64(projector.epsilon()) ? 0x1p-14 : 0x1p-7)),
        narrow_(measure(projector, direction, wide_.step / 4)),
        allowance_(std::max(slack, close_agreement(coarsest_epsilon))) {}

  bool usable() const { return std::isfinite(wide_.size + narrow_.size); }

  /// Marks the outputs whose gap does not shrink with the step.
  void mark_kinks(std::vector<bool>& kinked) const {
    const double least = slack * root_mean_square(narrow_.central);
    for (std::size_t i = 0; i < kinked.size(); ++i) {
      const double gap = std::abs(narrow_.gap[i]);
      const double noise = 100 * projector_.rounding()[i] / narrow_.step;
      if (gap > std::max(least, noise) && gap > std::abs(wide_.gap[i]) / 2) kinked[i] = true;
    }
  }

  /// The row whose prediction lies furthest outside its bracket at both steps, if any does.
  std::optional<std::size_t> row_outside(const Slopes& predicted) const {
    const double size = std::max(narrow_.size, root_mean_square(predicted));
    double furthest =
        margin * (distance(wide_.weighed, narrow_.weighed) + norm(projector_.rounding()) / narrow_.step) +
        allowance_ * size;
    std::optional<std::size_t> worst;
    for (std::size_t row = 0; row < predicted.size(); ++row) {
      const double outside = std::min(excess(predicted, wide_, row), excess(predicted, narrow_, row));
      if (outside <= furthest) continue;
      furthest = outside;
      worst = row;
    }
    return worst;
  }

  void add_evidence(Finding& finding, const Slopes& predicted, std::size_t row) const {
    finding.analytic = predicted[row];
    finding.numeric = narrow_.weighed[row];
    finding.bracket = bracket(projector_, narrow_, row);
  }

 private:
  double excess(const Slopes& predicted, const Measurement& measured, std::size_t row) const {
    const auto [low, high] = bracket(projector_, measured, row);
    return std::max(low - predicted[row], predicted[row] - high);
  }

  const Projector& projector_;
  Measurement wide_;
  Measurement narrow_;
  double allowance_;
};

/// Measures on `rig`, and takes predictions from `shipped`, which may be the same.
class Inspection {
 public:
  Inspection(Rig& rig, Rig& shipped)
      : rig_(rig),
        shipped_(shipped),
        projector_(rig, rig.forward(), rig.trial().key().fork("as built")),
        predictions_(shipped, projector_),
        kinked_(projector_.rounding().size()) {}

  Outcome run() {
    Outcome outcome{.vacuous = "no finite gradient can be compared with a slope at the point as built"};
    std::vector<std::size_t> slots = rig_.differentiable();
    std::erase_if(slots, [&](std::size_t slot) {
      const auto twin = shipped_.find(rig_.slots()[slot].name);
      return !twin || !predictions_.reached(*twin) || !predictions_.finite(*twin) ||
             is_surrogate(rig_.trial(), rig_.slots()[slot]);
    });
    if (slots.empty() || projector_.measured() == 0) return outcome;

    Finding summary{.kind = kinds::kinks};
    const bool clean = !look(slots, projector_.direction_key(0), outcome, summary);
    if (!clean || kinks() > 0 || !outcome.verified) {
      for (const std::size_t slot : slots) inspect(slot, outcome);
    }
    outcome.measures = {{"kinks", kinks()}, {"outputs", projector_.measured()}};
    if (kinks() > 0) {
      summary.message = phrase("{} of {} outputs sit on a kink as built", kinks(), projector_.measured());
      outcome.findings.push_back(summary);
    }
    return outcome;
  }

 private:
  std::int64_t kinks() const { return std::ranges::count(kinked_, true); }

  Slopes predict(const std::vector<std::size_t>& slots, const std::optional<Key>& key) {
    std::vector<std::size_t> twins;
    twins.reserve(slots.size());
    for (const std::size_t slot : slots) twins.push_back(*shipped_.find(rig_.slots()[slot].name));
    return key ? predictions_.along(twins, 0)
               : predictions_.along(std::nullopt, shipped_.whole(twins.front()));
  }

  /// Returns whether the prediction lies outside the bracket, and puts the evidence in the finding.
  bool look(const std::vector<std::size_t>& slots, const std::optional<Key>& key, Outcome& outcome,
            Finding& finding) {
    Direction direction{key, {}};
    for (const std::size_t slot : slots) direction.parts.push_back(rig_.whole(slot));
    const Bracketing seen(projector_, direction, epsilon_of(shipped_));
    if (!seen.usable()) return false;
    outcome.verified = true;
    seen.mark_kinks(kinked_);
    const Slopes predicted = predict(slots, key);
    const std::optional<std::size_t> row = seen.row_outside(predicted);
    seen.add_evidence(finding, predicted, row.value_or(0));
    return row.has_value();
  }

  void inspect(std::size_t slot, Outcome& outcome) {
    Finding finding =
        about(rig_.slots()[slot], kinds::outside_bracket,
              "at the point as built backward is not between the one-sided slopes, though it is right nearby",
              "look at what the backward returns exactly at a kink or a tie; kinks that cancel, as in "
              "relu(x) - relu(-x), do this with a correct backward too");
    // Raising every element alike keeps ties tied,
    // which exposes a backward that credits each of them in full.
    if (look({slot}, projector_.direction_key(0), outcome, finding) ||
        (kinks() > 0 && look({slot}, std::nullopt, outcome, finding))) {
      const auto [low, high] = *finding.bracket;
      if (high - low > 0.1 * std::max(low - *finding.analytic, *finding.analytic - high))
        finding.exemption = exemptions::on_kink;
      if (rig_.trial().traits.automatic_backward) finding.exemption = exemptions::automatic_backward;
      outcome.findings.push_back(std::move(finding));
    }
  }

  Rig& rig_;
  Rig& shipped_;
  Projector projector_;
  Predictions predictions_;
  std::vector<bool> kinked_;
};

/// A backward that is wrong everywhere is the business of `gradient`.
void drop_if_wrong_nearby(Outcome& outcome, Rig& rig, Rig& shipped) {
  Survey survey(rig);
  if (&rig != &shipped) shipped.adopt(rig);
  const Projector& projector = survey.point().projector;
  const Predictions predictions(shipped, projector);
  std::erase_if(outcome.findings, [&](const Finding& finding) {
    if (finding.kind != kinds::outside_bracket) return false;
    const std::size_t slot = *rig.find(finding.tensor);
    const std::size_t twin = *shipped.find(finding.tensor);
    const SpotCheck seen = spot_check(projector, survey.point().through({&slot, 1}, 0),
                                      predictions.along({&twin, 1}, 0), likely_step(projector.epsilon()));
    if (seen.error <= std::max(slack, close_agreement(epsilon_of(shipped))) * seen.size) return false;
    outcome.blocked = {
        Owner::gradient,
        phrase("backward does not match the slope of {} at a nearby point either", finding.tensor),
        Blocked::Otherwise::not_measured};
    return true;
  });
}

Outcome check_trial(const Trial& trial) {
  std::optional<Rig> wide = settled_wide(trial);
  std::optional<Rig> own;
  if (!wide || wide->twin() == Twin::oracle || trial.engine != host_engine)
    own = settled(trial, Twin::shipped);
  Rig& rig = wide ? *wide : *own;
  Rig& shipped = own ? *own : *wide;
  if (is_16_bit(epsilon_of(rig)))
    return not_measured(Reason::rounding, "16 bits are too few to measure a slope");
  if (wide && own) wide->adopt(*own);
  Outcome outcome = Inspection(rig, shipped).run();
  if (outcome.failed() || outcome.has(Severity::warning)) drop_if_wrong_nearby(outcome, rig, shipped);
  return outcome;
}

}  // namespace

Outcome check_subgradient(const Trials& trials) { return over(trials, check_trial); }

}  // namespace gradgate
