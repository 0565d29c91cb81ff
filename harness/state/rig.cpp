#include "harness/state/rig.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "harness/state/instance_pool.h"
#include "harness/subject/magnitude.h"
#include "harness/subject/variant.h"

namespace gradgate {

namespace {

template <class Run>
auto in_phase(Phase phase, const Run& run) {
  try {
    return run();
  } catch (LayerError& error) {
    error.phase = phase;
    throw;
  }
}

}  // namespace

Rig::Rig(Trial trial, Twin twin) : trial_(std::move(trial)), twin_(twin) {
  if (trial_.pool != nullptr) trial_.pool->make_room();
  subject_ = trial_.build(twin);
  resync();
}

Rig::Rig(Trial trial, std::unique_ptr<Subject> subject)
    : trial_(std::move(trial)), subject_(std::move(subject)) {
  resync();
}

Subject& Rig::subject() {
  restore({});
  return *subject_;
}

std::optional<std::size_t> Rig::find(const std::string& name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<SnapshotPtr> Rig::point() const {
  std::vector<SnapshotPtr> point(states_.size());
  std::ranges::transform(states_, point.begin(), &State::point);
  return point;
}

std::vector<std::size_t> Rig::differentiable() const {
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].differentiable() && slots_[i].size() > 0) chosen.push_back(i);
  }
  return chosen;
}

TensorDirection Rig::direction_in(const std::optional<Key>& key, const Part& part) const {
  const Slot& slot = slots_[part.slot];
  return {.key = key ? std::optional(key->fork(slot.name)) : std::nullopt,
          .range = part.range,
          .least = typical(part.slot),
          .held = slot.held,
          .columns = part.columns,
          .width = slot.shape.empty() ? 1 : slot.shape.back()};
}

void Rig::assign(std::size_t slot, SnapshotPtr values, Route route) {
  states_[slot].point = std::move(values);
  knows_cuts_ = false;
  write_point(whole(slot), route);
}

void Rig::move(const Shift& shift, Route route) {
  restore({});
  subject_->displace(shift.slot, *point(shift.slot), shift.by, route);
  states_[shift.slot].point = read(shift.slot);
  knows_cuts_ = false;
  unflushed_ = true;
}

void Rig::move(const Shift& shift, const SnapshotPtr& from) {
  states_[shift.slot].point = from;
  move(shift);
}

void Rig::adopt(const Rig& other, Route route) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const auto twin = other.find(slots_[i].name);
    if (!twin || other.slots_[*twin].shape != slots_[i].shape) continue;
    const State& theirs = other.states_[*twin];
    states_[i].typical = theirs.typical;
    slots_[i].held = other.slots_[*twin].held;
    states_[i].drifts = states_[i].drifts || theirs.drifts;
    if (!point(i)->first_difference(*theirs.point)) continue;
    assign(i, theirs.point, route);
    // A narrower type may have rounded them, and a device keeps its point beside its tensors.
    const bool elsewhere = twin_ == Twin::shipped && trial_.engine != host_engine;
    if (elsewhere || (slots_[i].dtype != other.slots_[*twin].dtype && !holds_point(i)))
      states_[i].point = read(i);
  }
}

std::vector<std::size_t> Rig::resync() {
  std::unordered_map<std::string, State> previous;
  for (std::size_t i = 0; i < slots_.size(); ++i) previous[slots_[i].name] = std::move(states_[i]);
  slots_ = subject_->slots();
  states_.assign(slots_.size(), {});
  places_.clear();
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    places_.try_emplace(slot.name, i);
    State& state = states_[i];
    const auto known = previous.find(slot.name);
    if (known != previous.end()) state = std::move(known->second);
    const bool existed = known != previous.end() && state.point->size() == slot.size();
    if (existed && holds_point(i)) continue;
    state.point = read(i);
    state.typical = slot.scale > 0 ? slot.scale : state.point->typical();
    // A weight that was written once may be written by every forward.
    state.drifts =
        slot.role == Role::buffer || (slot.is_weight() && (existed || trial_.declared.writes_parameters));
    changed.push_back(i);
  }
  displaced_.clear();
  may_have_drifted_ = knows_cuts_ = false;
  return changed;
}

Forward Rig::settle(const Pass& pass) {
  restore({});
  const std::vector<Slot> before = slots_;
  Forward result = evaluate(pass);
  const std::vector<std::size_t> changed = resync();
  if (!std::exchange(settled_, true)) {
    initialises_itself_ = !std::ranges::equal(slots_, before, {}, &Slot::shape, &Slot::shape) ||
                          std::ranges::any_of(changed, [&](auto slot) { return slots_[slot].is_weight(); });
  }
  unusual_outputs_ = count_unusual(result);
  return result;
}

void Rig::alter(std::function<void(Subject&)> change) {
  if (trial_.pool != nullptr) trial_.pool->forget(*subject_);
  change(subject());
  alterations_.push_back(std::move(change));
  may_have_drifted_ = true;
  restore({});
  resync();
}

void Rig::replace_input(std::size_t slot, const Shape& shape, std::span<const double> values) {
  subject().replace_input(slot, shape, values);
  slots_[slot].shape = shape;
  knows_cuts_ = false;
  states_[slot].point = read(slot);
  states_[slot].typical = point(slot)->typical();
  unflushed_ = true;
  std::erase_if(trial_.other_inputs,
                [&](const OtherInput& other) { return other.name == slots_[slot].name; });
  trial_.other_inputs.push_back({slots_[slot].name, shape, point(slot)});
}

Dtype Rig::precision() const {
  std::optional<Dtype> stored;
  for (const Slot& slot : slots_) {
    if (slot.dtype != Dtype::integer && (slot.is_weight() || slot.differentiable()))
      stored = coarser(stored.value_or(slot.dtype), slot.dtype);
  }
  // Where every slot is float64, a narrower branch is a staircase that the ladder sees for itself.
  if (stored == Dtype::float64) return Dtype::float64;
  return coarser(stored.value_or(Dtype::float32), trial_.traits.narrowest);
}

Forward Rig::forward(const Pass& pass) {
  rebuild();
  restore({});
  return evaluate(pass);
}

void Rig::hold_cuts(const Direction& direction) {
  const std::optional<Surrogate>& surrogate = trial_.declared.surrogate;
  const bool declared = surrogate && std::ranges::all_of(direction.parts, [&](const Part& part) {
                          return slots_[part.slot].is_among(surrogate->tensors);
                        });
  try {
    if (!knows_cuts_) {
      subject_->variant(variants::recording_cuts, trial_.pass());
      forward();
      knows_cuts_ = true;
    }
    subject_->variant(declared ? variants::holding_cuts : variants::holding_estimators, trial_.pass());
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): a reference may be of another framework.
  }
}

Forward Rig::forward(const Direction& direction, double step) {
  rebuild();
  if (!trial_.traits.straight_through.empty() && !trial_.cold) hold_cuts(direction);
  restore(direction.parts);
  displaced_ = direction.parts;
  for (const Part& part : direction.parts) {
    const Displacement by{.direction = direction_in(direction.key, part), .reach = step * part.lift};
    subject_->displace(part.slot, *point(part.slot), by, Route::in_place);
  }
  unflushed_ = true;
  return evaluate(trial_.pass());
}

std::vector<Values> Rig::push_forward(Key key, std::size_t slot) {
  rebuild();
  restore({});
  begin_evaluation();
  return subject_->forward_mode()->push_forward(trial_.pass(), slots_.size(), slot, *point(slot),
                                                direction_in(key, whole(slot)));
}

std::vector<std::size_t> Rig::notice_written_weights() {
  std::vector<std::size_t> written;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].is_weight() || holds_point(i)) continue;
    states_[i].drifts = true;
    written.push_back(i);
  }
  return written;
}

void Rig::backward(std::span<const Values> upstream, const Backward& options) {
  if (trial_.declared.forward_only) return;
  in_phase(Phase::backward, [&] { subject_->backward(upstream, options); });
  // A declared cache may hold a result whose graph is now spent.
  unflushed_ = unflushed_ || trial_.declared.flush;
}

SnapshotPtr Rig::gradient(std::size_t slot) {
  const std::int64_t size = slots_[slot].size();
  if (size > 0 && has_gradient(slot)) return subject_->snapshot_gradient(slot, size);
  return hold(size, [](std::int64_t, std::span<double> values) { std::ranges::fill(values, 0); });
}

Values Rig::project_gradient(std::size_t slot, std::span<const Key> keys) {
  if (!has_gradient(slot)) return Values(keys.size());
  std::vector<TensorDirection> directions;
  for (const Key key : keys) directions.push_back(direction_in(key, whole(slot)));
  return subject_->project_gradient(slot, *point(slot), directions);
}

void Rig::write_point(const Part& part, Route route) {
  if (part.range.size() == 0) return;
  subject_->restore(part.slot, *point(part.slot), part.range, route);
  unflushed_ = true;
}

void Rig::restore(const std::vector<Part>& overwritten) {
  if (displaced_ != overwritten) {
    for (const Part& part : std::exchange(displaced_, {})) {
      if (std::ranges::count(overwritten, part) == 0) write_point(part);
    }
  }
  if (!std::exchange(may_have_drifted_, false)) return;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (states_[i].drifts && !holds_point(i)) write_point(whole(i));
  }
}

void Rig::rebuild() {
  if (!trial_.cold || !twin_) return;
  subject_.reset();
  subject_ = trial_.build(*twin_);
  if (initialises_itself_) evaluate(trial_.pass());
  for (const auto& change : alterations_) change(*subject_);
  if (subject_->slots().size() != slots_.size()) {
    throw LayerError("two instances from the same seed hold different tensors");
  }
  displaced_.clear();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (!holds_point(i)) write_point(whole(i));
  }
}

void Rig::begin_evaluation() {
  if (std::exchange(unflushed_, false) && trial_.flush) subject_->flush_caches();
  ++*trial_.evaluations;
  may_have_drifted_ = true;
}

Forward Rig::evaluate(const Pass& pass) {
  begin_evaluation();
  return in_phase(Phase::forward, [&] { return subject_->forward(pass); });
}

Rig settled(const Trial& trial, Twin twin) {
  if (trial.pool != nullptr) return trial.pool->settled(trial, twin);
  Rig rig(trial, twin);
  rig.settle();
  return rig;
}

std::optional<Rig> settled_wide(const Trial& trial, std::string* reason) {
  for (const Twin twin : {Twin::float64, Twin::oracle}) {
    if (twin == Twin::oracle && !trial.has_oracle()) break;
    try {
      Rig rig = settled(trial, twin);
      if (twin == Twin::float64 || rig.precision() == Dtype::float64) return rig;
    } catch (const LayerError& error) {
      // A kernel may exist in float32 only. A layer that is broken in any precision throws again in its own.
      if (reason != nullptr) *reason = error.what();
    }
  }
  return std::nullopt;
}

Rig settled_widest(const Trial& trial) {
  if (trial.engine == host_engine) {
    std::optional<Rig> wide = settled_wide(trial);
    if (wide && wide->twin() == Twin::float64) return std::move(*wide);
  }
  return settled(trial, Twin::shipped);
}

std::int64_t count_unusual(const Forward& forward) {
  std::int64_t count = 0;
  for (const Output& output : forward.outputs) {
    count += std::ranges::count_if(output.values, [](double value) { return !ordinary(value); });
  }
  return count;
}

}  // namespace gradgate
