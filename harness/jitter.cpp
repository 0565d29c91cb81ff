#include "harness/jitter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "harness/magnitude.h"

namespace gradgate {
namespace {

/// The values of the slots that jitter may move, to go back to.
class Bookmark {
 public:
  explicit Bookmark(Rig& rig) : rig_(rig) {
    for (std::size_t i = 0; i < rig.slots().size(); ++i) {
      const Slot& slot = rig.slots()[i];
      if (slot.is_weight() || slot.role == Role::input) kept_.emplace_back(i, rig.values(i));
    }
  }
  void go_back() {
    for (const auto& [slot, values] : kept_) rig_.assign(slot, values);
  }

 private:
  Rig& rig_;
  std::vector<std::pair<std::size_t, Values>> kept_;
};

Values displaced_weight(const Rig& rig, std::size_t slot, Key key, double reach) {
  Values moved = rig.values(slot);
  Values offsets(std::min(chunk_size, std::ssize(moved)));
  for_each_chunk(rig.whole(slot).range, [&](Range chunk) {
    rig.components(key, rig.whole(slot), chunk, offsets);
    for (std::int64_t i = 0; i < chunk.size(); ++i) moved[chunk.begin + i] += reach * offsets[i];
  });
  return moved;
}

/// Inputs shrink towards zero, which keeps probabilities and variances in their domain.
Values displaced_input(const Rig& rig, std::size_t slot, Key key, double reach) {
  const Values& base = rig.values(slot);
  Values moved(base.size());
  draw(key.fork(rig.slots()[slot].name), 0, moved);
  for (std::size_t i = 0; i < base.size(); ++i) {
    const double share = ordinary(base[i]) ? reach * std::abs(moved[i]) : 0;
    moved[i] = base[i] == 0 ? share * rig.typical(slot) : base[i] * (1 - share);
  }
  return moved;
}

}  // namespace

void displace(Rig& rig, Key key, Reach reach) {
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    const bool weight = slot.role == Role::parameter || (slot.role == Role::frozen && reach.frozen);
    const double size = weight ? reach.parameters : slot.role == Role::input ? reach.inputs : 0;
    if (size == 0 || reach.only.value_or(i) != i || slot.dtype == Dtype::integer) continue;
    Values moved = weight ? displaced_weight(rig, i, key, size) : displaced_input(rig, i, key, size);
    round_to(reach.as_shipped ? rig.trial().shipped_type(slot) : slot.dtype, moved);
    rig.assign(i, std::move(moved));
  }
}

Forward jitter(Rig& rig, Key key, Reach reach) {
  // Shares of the full reach, for parameters and for inputs.
  constexpr std::array<std::pair<double, double>, 6> retreats{
      {{1, 1}, {1, 0.01}, {0.1, 0.1}, {1, 0}, {0.001, 0.001}, {0.001, 0}}};
  Bookmark origin(rig);
  for (const auto& [parameters, inputs] : retreats) {
    Reach shorter = reach;
    shorter.parameters *= parameters;
    shorter.inputs *= inputs;
    displace(rig, key, shorter);
    try {
      Forward result = rig.forward();
      rig.notice_written_weights();
      if (count_unusual(result) <= rig.unusual_outputs()) return result;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): outside the domain, so retreat.
    }
    origin.go_back();
  }
  return rig.forward();
}

void with_nudge(Rig& rig, double epsilon, Key key, const std::function<void()>& measure) {
  Bookmark origin(rig);
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if ((!slot.is_weight() && slot.role != Role::input) || slot.dtype == Dtype::integer) continue;
    const Values& base = rig.values(i);
    Values moved(base.size());
    draw(key.fork(slot.name), 0, moved);
    for (std::size_t j = 0; j < base.size(); ++j) {
      // Inputs only shrink, as in jitter.
      const double share = slot.is_weight() ? moved[j] : 2 * (std::abs(moved[j]) - 0.5);
      moved[j] = ordinary(base[j]) ? base[j] * (1 - epsilon * share) : base[j];
    }
    round_to(slot.dtype, moved);
    rig.assign(i, std::move(moved));
  }
  measure();
  origin.go_back();
}

}  // namespace gradgate
