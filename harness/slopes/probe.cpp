#include "harness/slopes/probe.h"

#include <algorithm>
#include <utility>

#include "harness/slopes/locate.h"
#include "harness/slopes/thresholds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

using Group = std::vector<std::size_t>;

/// After this many tensors have failed a whole ladder, a spot check is enough to list the others with them.
constexpr int failures_to_prove = 3;

/// A joint pass is never resolved worse than this.
constexpr double coarsest_joint_resolution = 1e-6;
/// The most that a weak tensor's step is widened beside a strong one's. Curvature then stays under 1e-8.
constexpr double most_lift = 32;

/// A smaller group is halved as cheaply.
constexpr std::size_t least_to_single_out = 16;

class Prober {
 public:
  Prober(Point& point, const std::set<std::size_t>& failed)
      : point_(point),
        projector_(point.projector),
        failed_(failed),
        exact_(exact_agreement(point.projector.epsilon())) {}

  Judgements run(Group slots) {
    std::erase_if(slots, [&](std::size_t slot) { return settle_if_still(slot); });
    if (is_float64(projector_.epsilon()) && !point_.rig.trial().explain) {
      // Tensors of like effect end up together, so that a large one does not drown a small one.
      std::ranges::stable_sort(slots, {}, [&](std::size_t slot) { return point_.predictions.size(slot); });
      total_claim_ = claim_of(slots);
      // Many that have failed before would only be found again, by halving.
      if (std::ssize(failed_) > failures_to_prove) {
        std::erase_if(slots, [&](std::size_t slot) {
          return failed_.contains(slot) && doubted_.emplace(slot, 0).second;
        });
      }
      cover(slots, true);
    } else {
      for (const std::size_t slot : slots) examine(slot);
    }
    // Later tensors first: the last wrong one is the nearest to the fault, and deserves the whole ladder.
    for (auto doubted = doubted_.rbegin(); doubted != doubted_.rend(); ++doubted) {
      judgements_[doubted->first] = climb(doubted->first, doubted->second);
    }
    return std::move(judgements_);
  }

 private:
  struct Disagreement {
    double error = 0;
    std::size_t direction = 0;
    Slopes residual;
  };

  double claim_of(const Group& group) const {
    Values sizes;
    for (const std::size_t slot : group) sizes.push_back(point_.predictions.size(slot));
    return norm(sizes);
  }

  /// Backward claims nothing, and neither side of the widest step shows anything.
  bool settle_if_still(std::size_t slot) {
    const double noise = 100 * norm(projector_.rounding()) / widest_step;
    if (is_16_bit(projector_.epsilon()) || point_.predictions.size(slot) > noise) return false;
    const Measurement widest = measure(projector_, point_.through({&slot, 1}, 0), widest_step);
    if (!(widest.size + norm(widest.gap) <= noise)) return false;
    judgements_[slot] = {.verdict = Verdict::inert};
    return true;
  }

  /// Weak tensors move further, so that each shows in a joint slope about as much as the last, the strongest.
  double lift(std::size_t slot, const Group& group) const {
    const double size = point_.predictions.size(slot);
    return size > 0 ? std::min(point_.predictions.size(group.back()) / size, most_lift) : 1;
  }

  std::vector<Part> lifted_parts(const Group& group) const {
    std::vector<Part> parts = point_.through(group, 0).parts;
    for (Part& part : parts) part.lift = lift(part.slot, group);
    return parts;
  }

  Slopes residual(const std::vector<Part>& parts, std::size_t number, double step) const {
    Slopes result(projector_.rows());
    for (const Part& part : parts)
      add_scaled(result, part.lift, point_.predictions.along({&part.slot, 1}, number));
    add_scaled(result, -1, measure(projector_, {projector_.direction_key(number), parts}, step).weighed);
    return result;
  }

  /// The worst over the projector's directions. Stops at the first that is past `hopeless`.
  Disagreement disagreement(const Group& group, double step, double hopeless) const {
    const std::vector<Part> parts = lifted_parts(group);
    Disagreement worst;
    for (std::size_t number = 0; number < projector_.directions() && worst.error <= hopeless; ++number) {
      const Slopes found = residual(parts, number, step);
      // Not norm(): a distance makes NaN infinite, so that it counts as the worst.
      const double error = distance(found, Slopes(found.size()));
      if (error > worst.error) worst = {error, number, found};
    }
    return worst;
  }

  /// Takes out the one tensor that spoils a large group, or else cuts the group in halves. Where most
  /// tensors so far are in doubt, every half would disagree too.
  void divide(Group group, const Disagreement& found, double step) {
    if (std::ssize(doubted_) >= failures_to_prove && doubted_.size() > judgements_.size()) {
      for (const std::size_t slot : group) cover({slot}, false);
      return;
    }
    const auto spoiler = group.size() < least_to_single_out || found.residual.empty()
                             ? std::nullopt
                             : single_out(
                                   lifted_parts(group), found.residual,
                                   [&](const auto& parts) { return residual(parts, found.direction, step); });
    auto border = group.begin() + std::ssize(group) / 2;
    if (spoiler) {
      border = group.begin() + 1;
      std::rotate(group.begin(), group.begin() + *spoiler, border + *spoiler);
    }
    cover({group.begin(), border}, false);
    cover({border, group.end()}, false);
  }

  void pass(std::size_t slot, double error, double step) {
    const double size = point_.predictions.size(slot);
    judgements_[slot] = {.verdict = Verdict::pass,
                         .error = error / size,
                         .size = size,
                         .resolution = resolution_of(error / size, projector_.epsilon()),
                         .step = step};
  }

  /// One direction through many tensors verifies each whose own slope dwarfs the joint disagreement.
  /// Comparing with the joint slope would pass a 1% error behind a layer scale of 1e-6.
  void cover(const Group& group, bool first) {
    if (group.empty()) return;
    const double allowed = coarsest_joint_resolution / projection_loss;
    const double hopeless = allowed * point_.predictions.size(group.back());
    // Weak tensors need a wider step to lift their effect above the rounding of the outputs.
    const double weakness = total_claim_ / claim_of(group);
    double step = likely_step(projector_.epsilon()) * (weakness < 1e6 ? std::cbrt(weakness) : 100);
    Disagreement found = disagreement(group, step, hopeless);
    if (found.error > hopeless && first) {
      // In a large network the likely step crosses some kink.
      const Disagreement narrower = disagreement(group, step / 16, hopeless);
      if (narrower.error <= hopeless) {
        found = narrower;
        step /= 16;
      }
    }
    Group rest;
    for (const std::size_t slot : group) {
      const double lifted = lift(slot, group);
      if (found.error < allowed * lifted * point_.predictions.size(slot)) {
        pass(slot, found.error / lifted, step * lifted);
      } else {
        rest.push_back(slot);
      }
    }
    if (rest.size() < group.size()) return cover(rest, false);
    if (rest.size() == 1) {
      doubted_[rest.front()] = found.direction;
      return;
    }
    divide(rest, found, step);
  }

  /// A tensor by itself, for types too coarse to share a direction.
  void examine(std::size_t slot) {
    const double step = likely_step(projector_.epsilon());
    const Disagreement found = disagreement({slot}, step, INFINITY);
    if (exact_ < coarsest && found.error < exact_ * point_.predictions.size(slot) &&
        !point_.rig.trial().explain) {
      pass(slot, found.error, step);
    } else {
      doubted_[slot] = found.direction;
    }
  }

  Judgement climb(std::size_t slot, std::size_t number) {
    const Direction direction = point_.through({&slot, 1}, number);
    const Slopes predicted = point_.predictions.along({&slot, 1}, number);
    if (proven_ >= failures_to_prove) {
      const double step = likely_step(projector_.epsilon());
      if (const SpotCheck seen = spot_check(projector_, direction, predicted, step); seen.wrong) {
        return {.verdict = Verdict::fail,
                .error = seen.error / seen.size,
                .size = seen.size,
                .step = step,
                .direction = number};
      }
    }
    Judgement judgement = failed_.contains(slot)
                              ? judge_again(point_, direction, predicted)
                              : judge(projector_, predicted, descend(projector_, direction, predicted));
    judgement.direction = number;
    if (judgement.unexplained && hides_a_wrong_element(slot, judgement)) judgement.verdict = Verdict::fail;
    proven_ += judgement.verdict == Verdict::fail;
    return judgement;
  }

  /// The slack is for errors spread thinly over a tensor, not for one plainly wrong element among millions.
  bool hides_a_wrong_element(std::size_t slot, const Judgement& judgement) {
    if (!is_float64(projector_.epsilon())) return false;
    const std::optional<WrongElement> element = locate(point_, slot, judgement);
    return element && element->alone && element->judgement.error > coarsest;
  }

  Point& point_;
  const Projector& projector_;
  const std::set<std::size_t>& failed_;
  double exact_;
  double total_claim_ = 0;
  int proven_ = 0;
  Judgements judgements_;
  std::map<std::size_t, std::size_t> doubted_;  ///< With the direction that disagreed most.
};

}  // namespace

Judgements probe(Point& point, const std::vector<std::size_t>& slots, const std::set<std::size_t>& failed) {
  return Prober(point, failed).run(slots);
}

}  // namespace gradgate
