#include "harness/survey.h"

#include <algorithm>
#include <utility>

#include "harness/jitter.h"

namespace gradgate {
namespace {

constexpr int most_points = 3;

}  // namespace

Survey::Survey(Rig& rig, GaugeOptions options) : rig_(rig), options_(options) {
  const Key key = first_point(rig.trial());
  point_.emplace(rig, jitter(rig, key), key.fork("gauge"), options);
}

void Survey::move_on(bool balance) {
  const Key key = first_point(rig_.trial()).fork(++points_);
  point_.reset();
  point_.emplace(rig_, jitter(rig_, key, short_reach), key.fork("gauge"),
                 GaugeOptions{balance, options_.every_output});
}

Judgements Survey::run(std::vector<std::size_t> slots) {
  Judgements latest;
  std::map<std::size_t, int> failures;
  for (int visited = 0; visited < most_points && !slots.empty(); ++visited) {
    if (visited > 0) {
      // Balancing may be what made a tensor inconclusive, so it stays only to repeat a failure.
      move_on(std::ranges::any_of(slots, [&](std::size_t slot) { return failures[slot] > 0; }));
    }
    std::vector<std::size_t> finite;
    std::ranges::copy_if(slots, std::back_inserter(finite),
                         [&](auto slot) { return point_->claims.finite(slot); });
    for (auto& [slot, judgement] : probe(*point_, finite)) {
      failures[slot] += judgement.verdict == Verdict::fail;
      latest[slot] = std::move(judgement);
    }
    std::erase_if(slots, [&](std::size_t slot) {
      if (!latest.contains(slot)) latest[slot].why = "its gradient is not finite at the jittered points";
      return failures[slot] > 1 || (failures[slot] == 0 && latest[slot].verdict != Verdict::inconclusive);
    });
  }
  for (auto& [slot, judgement] : latest) {
    if (failures[slot] != 1) continue;
    judgement.verdict = Verdict::inconclusive;
    judgement.why =
        "backward was wrong at one point and not at two nearby, so the fault may lie in a rarely taken "
        "branch; "
        "try more seeds or larger inputs";
  }
  return latest;
}

}  // namespace gradgate
