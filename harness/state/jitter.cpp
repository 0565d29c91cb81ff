#include "harness/state/jitter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

std::vector<Shift> shifts_within(const Rig& rig, Key key, const Reach& reach) {
  std::vector<Shift> shifts;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    const bool weight = slot.role == Role::parameter || (slot.role == Role::frozen && reach.frozen);
    const double size = weight ? reach.parameters : slot.role == Role::input ? reach.inputs : 0;
    const bool chosen = reach.only.empty() || std::ranges::count(reach.only, i) > 0;
    if (size == 0 || !chosen || slot.dtype == Dtype::integer) continue;
    shifts.push_back({i,
                      {.motion = weight ? Motion::step : Motion::shrink,
                       .direction = rig.direction_in(key, rig.whole(i)),
                       .reach = size,
                       .rounded_to = reach.as_shipped ? rig.trial().shipped_type(slot) : slot.dtype}});
  }
  return shifts;
}

std::optional<Forward> forward_within_domain(Rig& rig) {
  try {
    Forward result = rig.forward();
    if (count_unusual(result) > rig.unusual_outputs()) return std::nullopt;
    return result;
  } catch (const LayerError&) {
    return std::nullopt;
  }
}

}  // namespace

TemporaryMove::TemporaryMove(Rig& rig, const std::vector<Shift>& shifts) : rig_(rig) {
  for (const Shift& shift : shifts) {
    kept_.emplace_back(shift.slot, rig.point(shift.slot));
    rig.move(shift);
  }
}

void TemporaryMove::go_back() {
  for (auto& [slot, values] : std::exchange(kept_, {})) rig_.assign(slot, std::move(values));
}

void TemporaryMove::cross() {
  for (auto& [slot, values] : kept_) rig_.assign(slot, std::exchange(values, rig_.point(slot)));
}

Shift scaling(const Rig& rig, std::size_t slot, double factor) {
  return {slot, {.direction = rig.direction_in(std::nullopt, rig.whole(slot)), .factor = factor}};
}

TemporaryMove displace(Rig& rig, Key key, Reach reach) { return {rig, shifts_within(rig, key, reach)}; }

Forward jitter(Rig& rig, Key key, Reach reach) {
  // Shares of the full reach, for parameters and for inputs.
  constexpr std::array<std::pair<double, double>, 6> retreats{
      {{1, 1}, {1, 0.01}, {0.1, 0.1}, {1, 0}, {0.001, 0.001}, {0.001, 0}}};
  std::optional<Forward> result;
  for (const auto& [parameters, inputs] : retreats) {
    Reach shorter = reach;
    shorter.parameters *= parameters;
    shorter.inputs *= inputs;
    TemporaryMove move(rig, shifts_within(rig, key, shorter));
    result = forward_within_domain(rig);
    if (result) break;
    move.go_back();
  }
  if (!result) result = rig.forward();
  rig.notice_written_weights();
  return std::move(*result);
}

void with_nudge(Rig& rig, double epsilon, Key key, const std::function<void()>& measure) {
  std::vector<Shift> shifts;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if ((!slot.is_weight() && slot.role != Role::input) || slot.dtype == Dtype::integer) continue;
    // Inputs only shrink, as in jitter.
    shifts.push_back({i,
                      {slot.is_weight() ? Motion::nudge : Motion::nudge_inwards,
                       rig.direction_in(key, rig.whole(i)), epsilon}});
  }
  TemporaryMove move(rig, shifts);
  measure();
  move.go_back();
}

}  // namespace gradgate
