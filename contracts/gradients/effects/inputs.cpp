// Inputs that the layer ignores.
#include <algorithm>
#include <optional>

#include "contracts/gradients/effects/effects.h"
#include "contracts/support/redraw.h"

namespace gradgate {
namespace {

/// Integers may be indices, so they keep to the example's own values, and 0 and 1.
std::vector<Values> other_values(const Slot& slot, const Values& example) {
  const auto [low, high] = std::ranges::minmax(example);
  Values rotated = example;
  std::ranges::rotate(rotated, rotated.begin() + 1);
  std::vector<Values> others{rotated};
  for (const double value : {low, high, 0.0, 1.0}) others.emplace_back(example.size(), value);
  if (slot.dtype != Dtype::integer) {
    for (const double factor : {-3.0, 100.0}) {
      for (double& value : others.emplace_back(example)) value = factor * value + 1;
    }
    for (Values& other : others) round_to(slot.dtype, other);
  }
  std::erase(others, example);
  return others;
}

/// To the bit. NaN could hide a change, so it counts as one.
bool is_unmoved(const Observation& before, const Observation& after) {
  return identical(before, after) && compare(before, after, nullptr).unmeasured.empty();
}

/// An input that the layer can refuse is one that it reads.
bool matters(Rig& rig, std::size_t index, const Observation& usual) {
  const Slot slot = rig.slots()[index];
  const SnapshotPtr point = rig.point(index);
  const Values example = values_of(*point);
  const auto others_only = [&](Observation seen) {
    std::erase_if(seen, [&](const Reading& reading) { return reading.name == slot.name; });
    return seen;
  };
  const auto moved = [&] { return !is_unmoved(others_only(usual), others_only(observe(rig))); };
  bool found = true;
  try {
    found = std::ranges::any_of(other_values(slot, example), [&](const Values& values) {
      rig.assign(index, hold(values));
      return moved();
    });
    for (std::size_t axis = 0; axis < slot.shape.size() && !found; ++axis) {
      Shape longer = slot.shape;
      ++longer[axis];
      rig.replace_input(index, longer, Values(element_count(longer), example.front()));
      found = moved();
    }
  } catch (const LayerError&) {
    found = true;
  }
  if (rig.slots()[index].shape != slot.shape) rig.replace_input(index, slot.shape, example);
  rig.assign(index, point);
  return found;
}

}  // namespace

void InputUse::examine(Rig& rig) {
  std::optional<Observation> usual;
  for (std::size_t index = 0; index < rig.slots().size(); ++index) {
    const Slot slot = rig.slots()[index];
    if (!slot.is_input() || slot.size() == 0 || used_.contains(slot.name)) continue;
    // A bare kernel may crash on other indices, and any kernel on offsets that are out of order.
    const bool risky = slot.role == Role::constant &&
                       (!rig.subject().has_tape() || is_offsets(slot, rig.slots(), *rig.point(index)));
    if (!risky && !usual) usual = observe(rig);
    if (risky || matters(rig, index, *usual)) {
      used_.insert(slot.name);
    } else {
      idle_.try_emplace(slot.name, slot);
    }
  }
}

std::vector<Finding> InputUse::unused() const {
  std::vector<Finding> findings;
  for (const auto& [name, slot] : idle_) {
    if (used_.contains(name)) continue;
    findings.push_back(about(slot, kinds::inert,
                             "neither the values nor the shape of this input move anything, in any example",
                             "look for an argument that is not passed on, or a condition on the wrong name"));
    findings.back().exemption = exemptions::unused_input;
  }
  return findings;
}

}  // namespace gradgate
