#include "harness/state/instance_pool.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace gradgate {
namespace {

/// Idle instances of this many elements in all take a few hundred megabytes.
constexpr std::int64_t most_idle_elements = 1 << 24;

std::int64_t elements_of(const Rig& rig) {
  std::int64_t count = 0;
  for (const Slot& slot : rig.slots()) count += slot.size();
  return count;
}

bool builds_alike(const Trial& one, const Trial& other) {
  const auto request = [](const Trial& trial) {
    return std::tie(trial.checked, trial.engine, trial.seed, trial.parameters, trial.example, trial.refused);
  };
  return request(one) == request(other);
}

/// Whether the trial leaves a new instance as the case builds it.
bool is_usual(const Trial& trial, Twin twin) {
  return trial.other_inputs.empty() && !trial.keeps_forms && trial.inputs == Layout::contiguous &&
         !trial.cold && (twin != Twin::float64 || trial.no_float64.empty());
}

bool same_slots(const std::vector<Slot>& one, const std::vector<Slot>& other) {
  const auto parts = [](const Slot& slot) {
    return std::tie(slot.name, slot.role, slot.shape, slot.dtype, slot.aliases);
  };
  return std::ranges::equal(one, other, {}, parts, parts);
}

}  // namespace

bool InstancePool::Pooled::repeats(const Trial& trial, const Forward& forward) {
  std::vector<SnapshotPtr> outputs;
  outputs.reserve(forward.outputs.size());
  for (const Output& output : forward.outputs) outputs.push_back(hold(output.values));
  const auto same = [](const SnapshotPtr& one, const SnapshotPtr& other) {
    return one->size() == other->size() && !one->first_difference(*other);
  };
  return std::ranges::equal(first_outputs.try_emplace(trial.mode, outputs).first->second, outputs, same);
}

std::optional<Rig> InstancePool::lend(Pooled& pooled, const Trial& trial) {
  Rig rig = pooled.as_built;
  rig.trial_ = trial;
  make_room();
  try {
    const std::vector<Slot> present = rig.subject_->slots();
    for (std::size_t i = 0; i < std::min(present.size(), rig.slots().size()); ++i) {
      const Slot& slot = rig.slots()[i];
      if (slot.is_input() && present[i].name == slot.name && present[i].shape != slot.shape)
        rig.subject_->replace_input(i, slot.shape, values_of(*rig.point(i)));
    }
    if (!same_slots(rig.subject_->slots(), rig.slots())) return std::nullopt;
    for (std::size_t i = 0; i < rig.slots().size(); ++i) {
      if (!rig.holds_point(i)) rig.write_point(rig.whole(i));
    }
    rig.subject_->flush_caches();
    const Forward forward = rig.settle();
    if (rig.initialises_itself() || !pooled.repeats(trial, forward)) return std::nullopt;
    rig.drop_gradients();  // The last borrower's.
  } catch (const LayerError&) {
    return std::nullopt;
  }
  has_lent_ = true;
  return rig;
}

Rig InstancePool::settled(const Trial& trial, Twin twin) {
  const auto is_alike = [&](const Rig& rig) {
    return is_usual(trial, twin) && rig.twin() == twin && builds_alike(rig.trial(), trial);
  };
  if (std::optional<Rig> unused = std::exchange(unused_, std::nullopt);
      unused && is_alike(*unused) && unused->trial().mode == trial.mode) {
    unused->trial_ = trial;
    ++*trial.evaluations;
    return std::move(*unused);
  }
  const auto found = std::ranges::find_if(
      instances_, [&](const Pooled& pooled) { return is_alike(pooled.as_built) && pooled.is_idle(); });
  if (found != instances_.end()) {
    if (std::optional<Rig> lent = rounds_ > 1 ? lend(*found, trial) : std::nullopt) return std::move(*lent);
    instances_.erase(found);
  }
  return build(trial, twin).first;
}

std::pair<Rig, Forward> InstancePool::build(const Trial& trial, Twin twin) {
  Rig rig(trial, twin);
  Pooled pooled{.as_built = rig};
  Forward forward = rig.settle();
  // Any other twin is checked beside the one that ships, when memory is scarcest.
  const bool affordable = twin == Twin::shipped || elements_of(rig) <= most_idle_elements;
  if (lends_ && is_usual(trial, twin) && affordable && !rig.initialises_itself() &&
      pooled.repeats(trial, forward))
    instances_.push_back(std::move(pooled));
  return {std::move(rig), std::move(forward)};
}

void InstancePool::begin_round(bool lends) {
  lends_ = lends;
  if (!lends) clear();
  has_lent_ = false;
  ++rounds_;
}

void InstancePool::forget(const Subject& subject) {
  instances_.remove_if([&](const Pooled& pooled) { return pooled.as_built.subject_.get() == &subject; });
}

void InstancePool::make_room() {
  unused_.reset();
  std::int64_t elements = 0;
  instances_.remove_if([&](const Pooled& pooled) {
    return pooled.is_idle() && (elements += elements_of(pooled.as_built)) > most_idle_elements;
  });
}

}  // namespace gradgate
