#include "contracts/intent/changes.h"

#include <algorithm>
#include <utility>

#include "harness/subject/magnitude.h"

namespace gradgate::intent {
namespace {

constexpr double enlargement = 4;
constexpr std::uint64_t draws = 16;

/// Whether it never falls, or never rises, along an axis of the frame that is long enough to tell.
bool is_sorted(const Values& values, const Shape& shape, const AxisNames& axes, const Frame& frame) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] < 3 || std::ranges::count(frame.names, axes[axis]) == 0) continue;
    bool rises = false;
    bool falls = false;
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (i / stride % shape[axis] == 0) continue;
      rises = rises || values[i] > values[i - stride];
      falls = falls || values[i] < values[i - stride];
    }
    if (!rises || !falls) return true;
  }
  return false;
}

double other_value(const Values& values, std::int64_t place, Dtype dtype, Perturbation perturbation,
                   Key key) {
  const double old = values[place];
  const bool whole_number = dtype == Dtype::integer;
  if (perturbation == Perturbation::shrunk) return whole_number ? old : old * 0.95;
  const double factor = perturbation == Perturbation::enlarged && !whole_number ? enlargement : 1;
  for (std::uint64_t attempt = 0; attempt < draws; ++attempt) {
    const double drawn = values[key.fork(place).fork(attempt).bits() % values.size()];
    if (drawn != old && ordinary(drawn)) return factor * drawn;
  }
  if (!whole_number) return factor * (old == 0 ? 0.5 : old / 2);
  const auto other = std::ranges::find_if(values, [&](double value) { return value != old; });
  return other == values.end() ? old : *other;
}

}  // namespace

InputEdits changes_at(const LabelledRig& layer, const Frame& frame, const Flags& positions,
                      Perturbation perturbation, Key key) {
  const Declarations& declared = layer.rig.trial().declared;
  InputEdits changes;
  InputEdits sorted;
  for (std::size_t index = 0; index < layer.rig.slots().size(); ++index) {
    const Slot& slot = layer.rig.slots()[index];
    if (!slot.is_input() || slot.is_among({declared.padding, declared.segments})) continue;
    const AxisNames& axes = layer.axes.inputs.at(slot.name);
    // A constant that relates positions to each other is a mask.
    if (slot.role == Role::constant && frame.embeddings(axes).size() > 1) continue;
    const Flags chosen = frame.within(positions, axes, slot.shape);
    const Values values = values_of(*layer.rig.point(index));
    InputEdit change{.slot = index};
    for (std::int64_t place = 0; place < slot.size(); ++place) {
      if (!chosen[place] || !ordinary(values[place])) continue;
      const double value =
          round_to(slot.dtype, other_value(values, place, slot.dtype, perturbation, key.fork(slot.name)));
      if (value == values[place] || !ordinary(value)) continue;
      change.places.push_back(place);
      change.values.push_back(value);
    }
    if (change.places.empty()) continue;
    const bool has_form = slot.dtype == Dtype::integer && is_sorted(values, slot.shape, axes, frame);
    (has_form ? sorted : changes).push_back(std::move(change));
  }
  return changes.empty() ? sorted : changes;
}

bool with_changes(Rig& rig, const InputEdits& changes, const std::function<void()>& measure) {
  std::vector<SnapshotPtr> kept;
  for (const InputEdit& change : changes) {
    Values values = values_of(*kept.emplace_back(rig.point(change.slot)));
    for (std::size_t i = 0; i < change.places.size(); ++i) values[change.places[i]] = change.values[i];
    rig.assign(change.slot, hold(values));
  }
  bool accepted = true;
  try {
    measure();
  } catch (const LayerError&) {
    accepted = false;
  }
  for (std::size_t i = 0; i < changes.size(); ++i) rig.assign(changes[i].slot, kept[i]);
  return accepted;
}

}  // namespace gradgate::intent
