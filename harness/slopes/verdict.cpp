#include "harness/slopes/verdict.h"

#include <algorithm>
#include <optional>

#include "harness/subject/magnitude.h"

#include "harness/slopes/thresholds.h"
#include "harness/slopes/uncertainty.h"

namespace gradgate {
namespace {

/// Choosing the best of many rungs for each output flatters the result,
/// so it never counts as better than this.
constexpr double least_uncertainty_of_own_steps = 3e-4;

class LadderReading {
 public:
  LadderReading(const Projector& projector, const Slopes& predicted, const std::vector<Measurement>& rungs)
      : projector_(projector),
        predicted_(predicted),
        rungs_(rungs),
        uncertainty_(rungs, projector),
        shared_(uncertainty_.at_each_rung()),
        own_(uncertainty_.at_each_outputs_best()),
        claim_(root_mean_square(predicted)) {}

  Judgement decide() const {
    if (nothing_moves() || flat_around_the_point()) return {.verdict = Verdict::inert};
    for (const auto& [uncertainty, estimate] : usable_estimates()) {
      if (size_of(*estimate) == 0)
        return {.verdict = Verdict::inert};  // Flat between jumps, as backward says.
      Judgement judgement = read(*estimate, uncertainty);
      if (agrees(judgement)) return passed(judgement);
      if (sits_on_a_tread(*estimate)) continue;
      if (judgement.error > margin * uncertainty) return fail_unless_misled(judgement, *estimate);
      break;
    }
    if (const auto judgement = matches_twice_in_a_row()) return *judgement;
    if (const auto judgement = inside_a_lasting_bracket()) return *judgement;
    return {.obstacle = obstacle()};
  }

  /// The rungs as a report shows them, under the row that disagrees most at `step`.
  std::vector<Rung> record(double step) const {
    const auto best = std::ranges::find(rungs_, step, &Measurement::step);
    const std::size_t row = best == rungs_.end() ? 0 : worst_row(predicted_, best->weighed);
    std::vector<Rung> ladder;
    for (std::size_t k = 0; k < rungs_.size(); ++k) {
      const Measurement& rung = rungs_[k];
      if (!std::isfinite(rung.size)) continue;
      const double size = rung.size > 0 ? rung.size : claim_ > 0 ? claim_ : 1;
      // The outermost rungs have no estimate of their own, and are at least as doubtful as their neighbours.
      const Estimate& nearest = shared_[std::clamp<std::size_t>(k, 1, shared_.size()) - 1];
      ladder.push_back({rung.step, predicted_[row], rung.weighed[row], bracket(projector_, rung, row),
                        distance(predicted_, rung.weighed) / size,
                        std::min(nearest.uncertainty / size, 1e9)});
    }
    return ladder;
  }

 private:
  double error_of(const Estimate& estimate) const { return distance(predicted_, estimate.weighed); }
  double size_of(const Estimate& estimate) const { return estimate.size > 0 ? estimate.size : claim_; }

  /// Even the widest step moves nothing beyond noise, as predicted. 16 bits cannot tell.
  bool nothing_moves() const {
    const Measurement& rung = rungs_.front();
    const double noise = std::max(10 * uncertainty_.noise(), 100 * uncertainty_.rounding());
    return !is_16_bit(projector_.epsilon()) && rung.size * rung.step <= noise && claim_ * rung.step <= noise;
  }

  /// Saturated, as a softmax or a hinge can be: only the widest steps get out of the flat region.
  bool flat_around_the_point() const {
    const Measurement& rung = rungs_[2];
    return is_float64(projector_.epsilon()) &&
           std::max(rung.size, claim_) * rung.step <= 100 * uncertainty_.rounding();
  }

  /// With their relative uncertainty, the best first.
  std::vector<std::pair<double, const Estimate*>> usable_estimates() const {
    std::vector<std::pair<double, const Estimate*>> usable;
    for (const Estimate& estimate : shared_) {
      if (estimate.size > 0) usable.emplace_back(estimate.uncertainty / estimate.size, &estimate);
    }
    const double size = size_of(own_) > 0 ? size_of(own_) : rungs_.front().size > 0 ? rungs_.front().size : 1;
    if (std::isfinite(own_.size)) {
      usable.emplace_back(std::max(own_.uncertainty / size, least_uncertainty_of_own_steps), &own_);
    }
    std::erase_if(usable, [](const auto& entry) {
      return !(entry.first < 5 * coarsest) || !std::isfinite(entry.second->size);
    });
    std::ranges::stable_sort(usable, {}, [](const auto& entry) { return entry.first; });
    return usable;
  }

  Judgement read(const Estimate& estimate, double uncertainty) const {
    const Estimate& steadiest =
        &estimate == &own_ ? *std::ranges::min_element(shared_, {}, &Estimate::uncertainty) : estimate;
    return {.error = error_of(estimate) / size_of(estimate),
            .uncertainty = uncertainty,
            .size = size_of(estimate),
            .step = rungs_[steadiest.rung].step,
            .flat = estimate.size == 0};
  }

  bool agrees(const Judgement& judgement) const {
    const double allowed =
        std::max({margin * judgement.uncertainty, slack, close_agreement(projector_.epsilon())});
    return judgement.error <= allowed && std::max(judgement.uncertainty, judgement.error) < coarsest;
  }

  Judgement passed(Judgement judgement) const {
    const double exact = exact_agreement(projector_.epsilon());
    judgement.verdict = Verdict::pass;
    judgement.resolution =
        resolution_of(std::max(judgement.uncertainty, judgement.error), projector_.epsilon());
    judgement.unexplained = judgement.error > std::max(margin * judgement.uncertainty, exact);
    return judgement;
  }

  /// The worse error of two neighbouring rungs, for the best such pair above `rung`;
  /// and the pair's first rung.
  std::pair<double, std::size_t> best_pair_above(std::size_t rung) const {
    std::pair<double, std::size_t> best{INFINITY, 0};
    for (std::size_t k = 0; k < rung && k + 1 < rungs_.size(); ++k) {
      const double worse =
          std::max(distance(predicted_, rungs_[k].weighed), distance(predicted_, rungs_[k + 1].weighed));
      best = std::min(best, {worse, k});
    }
    return best;
  }

  /// A branch in a narrow type is a staircase. On one tread the slope converges cleanly to the wrong value,
  /// while two wider steps side with backward.
  bool sits_on_a_tread(const Estimate& estimate) const {
    return best_pair_above(estimate.rung).first < error_of(estimate) / 3;
  }

  /// The error is beyond the uncertainty. It is a failure unless the measurement itself may be what is wrong.
  Judgement fail_unless_misled(Judgement judgement, const Estimate& estimate) const {
    if (judgement.flat && !(is_float64(projector_.epsilon()) && claim_ > 1e-10)) {
      judgement.obstacle = Obstacle::flat;
    } else if (&estimate == &own_ && !judgement.flat && judgement.error > 3) {
      judgement.obstacle = Obstacle::sawtooth;
    } else if (judgement.uncertainty > 1e-3 && error_of(own_) < error_of(estimate) / 3) {
      judgement.obstacle = Obstacle::staircase;
    } else {
      judgement.verdict = Verdict::fail;
    }
    return judgement;
  }

  /// Noise does not match backward on two neighbouring rungs by chance.
  std::optional<Judgement> matches_twice_in_a_row() const {
    const auto [error, rung] = best_pair_above(rungs_.size());
    if (!(error < coarsest * claim_)) return std::nullopt;
    return passed({.error = error / claim_,
                   .uncertainty = std::max(error / claim_, coarsest / 10),
                   .size = claim_,
                   .step = rungs_[rung].step});
  }

  /// At a kink that jitter did not remove, any slope between the one-sided ones is right.
  std::optional<Judgement> inside_a_lasting_bracket() const {
    for (std::size_t k = 2; k + 1 < rungs_.size(); ++k) {
      const Measurement& wide = rungs_[k];
      const Measurement& narrow = rungs_[k + 1];
      const double width = norm(narrow.gap);
      const double wander = std::max(distance(wide.gap, narrow.gap), distance(wide.central, narrow.central)) *
                            std::sqrt(static_cast<double>(narrow.gap.size()));
      if (!(wander < coarsest * width)) continue;
      for (std::size_t row = 0; row < predicted_.size(); ++row) {
        const auto [low, high] = bracket(projector_, narrow, row);
        if (predicted_[row] < low - margin * wander || predicted_[row] > high + margin * wander) return {};
      }
      const double size = std::max(narrow.size, width);
      return Judgement{.verdict = Verdict::pass,
                       .uncertainty = width / size,
                       .size = size,
                       .resolution = projection_loss * width / size,
                       .step = narrow.step};
    }
    return std::nullopt;
  }

  Obstacle obstacle() const {
    const auto lost =
        std::ranges::count_if(rungs_, [](const auto& rung) { return !std::isfinite(rung.size); });
    if (lost + 3 > std::ssize(rungs_)) return Obstacle::domain;
    return is_float64(projector_.epsilon()) ? Obstacle::noise : Obstacle::precision;
  }

  const Projector& projector_;
  const Slopes& predicted_;
  const std::vector<Measurement>& rungs_;
  Uncertainty uncertainty_;
  std::vector<Estimate> shared_;
  Estimate own_;
  double claim_;
};

}  // namespace

Judgement judge(const Projector& projector, const Slopes& predicted, const std::vector<Measurement>& rungs) {
  const LadderReading reading(projector, predicted, rungs);
  Judgement judgement = reading.decide();
  judgement.ladder = reading.record(judgement.step);
  return judgement;
}

Judgement judge_again(const Point& point, const Direction& direction, const Slopes& predicted) {
  const Projector& projector = point.projector;
  if (point.is_large() && is_float64(projector.epsilon())) {
    if (const auto rungs = steady_error(projector, direction, predicted); !rungs.empty()) {
      Judgement judgement = judge(projector, predicted, rungs);
      if (judgement.verdict == Verdict::fail) return judgement;
    }
  }
  return judge(projector, predicted, descend(projector, direction, predicted));
}

std::size_t worst_row(const Slopes& predicted, const Slopes& measured) {
  std::size_t worst = 0;
  for (std::size_t row = 1; row < predicted.size(); ++row) {
    if (std::abs(predicted[row] - measured[row]) > std::abs(predicted[worst] - measured[worst])) worst = row;
  }
  return worst;
}

}  // namespace gradgate
