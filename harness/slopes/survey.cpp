#include "harness/slopes/survey.h"

#include <algorithm>
#include <utility>

#include "harness/slopes/thresholds.h"

namespace gradgate {
namespace {

constexpr int most_points = 3;

bool says_less(const Judgement& later, const Judgement& earlier) {
  return earlier.verdict == Verdict::pass &&
         (later.verdict == Verdict::inconclusive || later.resolution > earlier.resolution);
}

}  // namespace

Survey::Survey(Rig& rig, ProjectorOptions options) : rig_(rig), options_(options) {
  const Key key = first_point(rig.trial());
  point_.emplace(rig, jitter(rig, key), key.fork("gauge"), options);
}

void Survey::move_on(const Reach& reach, bool balance, std::span<const std::size_t> focus) {
  const Key key = first_point(rig_.trial()).fork(++points_);
  point_.reset();
  point_.emplace(rig_, jitter(rig_, key, reach), key.fork("gauge"),
                 ProjectorOptions{balance, options_.every_output}, focus);
}

// Float64 resolves so coarsely only on a kink, such as a tie that rounding the point has made.
bool Survey::deserves_a_second_point(const Judgement& judgement) const {
  return judgement.verdict == Verdict::pass && judgement.resolution > coarsest &&
         is_float64(point_->projector.epsilon());
}

Judgements Survey::run(std::vector<std::size_t> slots) {
  Judgements latest;
  std::set<std::size_t> failed;
  std::set<std::size_t> failed_again;
  for (int visited = 0; visited < most_points && !slots.empty(); ++visited) {
    if (visited > 0) {
      // Rounding to a narrow type can put a point on a tie or a jump, again and again.
      Reach reach = short_reach;
      reach.as_shipped = false;
      // A kink that a tensor's own steps cross moves with that tensor.
      if (point_->is_large()) reach.only = slots;
      // Balancing may be what made a tensor inconclusive, so it stays only to repeat a failure.
      move_on(reach, std::ranges::any_of(slots, [&](std::size_t slot) { return failed.contains(slot); }),
              slots);
    }
    std::vector<std::size_t> finite;
    std::ranges::copy_if(slots, std::back_inserter(finite),
                         [&](auto slot) { return point_->predictions.finite(slot); });
    for (auto& [slot, judgement] : probe(*point_, finite, failed)) {
      const double tolerance = rig_.trial().tolerance_of(rig_.slots()[slot]);
      if (judgement.verdict == Verdict::fail && judgement.error <= tolerance) {
        judgement.verdict = Verdict::pass;
        judgement.resolution = std::max(tolerance, 4 * judgement.error);
      }
      if (judgement.verdict == Verdict::fail && !failed.insert(slot).second) failed_again.insert(slot);
      if (!says_less(judgement, latest[slot])) latest[slot] = std::move(judgement);
    }
    std::erase_if(slots, [&](std::size_t slot) {
      latest.try_emplace(slot);  // One that was never judged has no finite gradient.
      if (visited == 0 && deserves_a_second_point(latest[slot])) return false;
      return failed.contains(slot) ? failed_again.contains(slot)
                                   : latest[slot].verdict != Verdict::inconclusive;
    });
  }
  for (auto& [slot, judgement] : latest) {
    if (!failed.contains(slot) || failed_again.contains(slot)) continue;
    judgement.verdict = Verdict::inconclusive;
    judgement.obstacle = Obstacle::intermittent;
  }
  return latest;
}

}  // namespace gradgate
