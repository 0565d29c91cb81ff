#include "harness/state/jitter.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/magnitude.h"

namespace gradgate {
namespace {

std::vector<Part> parts_within(const Rig& rig, const Reach& reach) {
  std::vector<Part> parts;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    const bool weight = slot.role == Role::parameter || (slot.role == Role::frozen && reach.frozen);
    const double size = weight ? reach.parameters : slot.role == Role::input ? reach.inputs : 0;
    if (size != 0 && reach.only.value_or(i) == i && slot.dtype != Dtype::integer)
      parts.push_back(rig.whole(i));
  }
  return parts;
}

Move displacement(const Rig& rig, Key key, const Reach& reach) {
  return [&rig, key, reach](const Part& part, Range chunk, std::span<double> moved) {
    const Slot& slot = rig.slots()[part.slot];
    const double* base = rig.values(part.slot).data() + chunk.begin;
    if (slot.is_weight()) {
      rig.components(key, part, chunk, moved);
      for (std::size_t i = 0; i < moved.size(); ++i) moved[i] = base[i] + reach.parameters * moved[i];
    } else {
      // Inputs shrink towards zero, which keeps probabilities and variances in their domain.
      draw(key.fork(slot.name), chunk.begin, moved);
      for (std::size_t i = 0; i < moved.size(); ++i) {
        const double share = ordinary(base[i]) ? reach.inputs * std::abs(moved[i]) : 0;
        moved[i] = base[i] == 0 ? share * rig.typical(part.slot) : base[i] * (1 - share);
      }
    }
    round_to(reach.as_shipped ? rig.trial().shipped_type(slot) : slot.dtype, moved);
  };
}

std::optional<Forward> forward_within_domain(Rig& rig, const std::vector<Part>& parts, const Move& move) {
  try {
    Forward result = rig.forward(parts, move);
    if (count_unusual(result) > rig.unusual_outputs()) return std::nullopt;
    return result;
  } catch (const LayerError&) {
    return std::nullopt;
  }
}

}  // namespace

void displace(Rig& rig, Key key, Reach reach) {
  rig.assign(parts_within(rig, reach), displacement(rig, key, reach));
}

Forward jitter(Rig& rig, Key key, Reach reach) {
  // Shares of the full reach, for parameters and for inputs.
  constexpr std::array<std::pair<double, double>, 6> retreats{
      {{1, 1}, {1, 0.01}, {0.1, 0.1}, {1, 0}, {0.001, 0.001}, {0.001, 0}}};
  std::optional<Forward> result;
  for (const auto& [parameters, inputs] : retreats) {
    Reach shorter = reach;
    shorter.parameters *= parameters;
    shorter.inputs *= inputs;
    const std::vector<Part> parts = parts_within(rig, shorter);
    const Move move = displacement(rig, key, shorter);
    result = forward_within_domain(rig, parts, move);
    if (!result) continue;
    rig.stay(parts, move);
    break;
  }
  if (!result) result = rig.forward();
  rig.notice_written_weights();
  return std::move(*result);
}

void with_nudge(Rig& rig, double epsilon, Key key, const std::function<void()>& measure) {
  std::vector<std::pair<std::size_t, Values>> kept;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    if ((!slot.is_weight() && slot.role != Role::input) || slot.dtype == Dtype::integer) continue;
    const Values& base = kept.emplace_back(i, rig.values(i)).second;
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
  for (auto& [slot, values] : kept) rig.assign(slot, std::move(values));
}

}  // namespace gradgate
