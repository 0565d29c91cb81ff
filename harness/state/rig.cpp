#include "harness/state/rig.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "core/magnitude.h"

namespace gradgate {

Rig::Rig(Trial trial, Twin twin) : trial_(std::move(trial)), instance_(instance) {
  subject_ = trial_.build(instance);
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
  const auto found = std::ranges::find(slots_, name, &Slot::name);
  if (found == slots_.end()) return std::nullopt;
  return found - slots_.begin();
}

std::vector<std::size_t> Rig::differentiable() const {
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].differentiable() && slots_[i].size() > 0) chosen.push_back(i);
  }
  return chosen;
}

void Rig::assign(std::size_t slot, Values values, Route route) {
  states_[slot].values = std::move(values);
  write_point(whole(slot), route);
}

void Rig::assign(const std::vector<Part>& parts, const Move& move) {
  stay(parts, move);
  for (const Part& part : parts) write_point(part);
}

void Rig::adopt(const Rig& other, Route route) {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const auto twin = other.find(slots_[i].name);
    if (!twin || other.slots_[*twin].shape != slots_[i].shape) continue;
    const State& theirs = other.states_[*twin];
    states_[i].typical = theirs.typical;
    slots_[i].held = other.slots_[*twin].held;
    states_[i].drifts = states_[i].drifts || theirs.drifts;
    if (identical(states_[i].values, theirs.values)) continue;
    states_[i].values = theirs.values;
    if (slots_[i].dtype != other.slots_[*twin].dtype) round_to(slots_[i].dtype, states_[i].values);
    write_point(whole(i), route);
  }
}

std::vector<std::size_t> Rig::resync() {
  std::unordered_map<std::string, State> previous;
  for (std::size_t i = 0; i < slots_.size(); ++i) previous[slots_[i].name] = std::move(states_[i]);
  slots_ = subject_->slots();
  states_.assign(slots_.size(), {});
  std::vector<std::size_t> changed;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot& slot = slots_[i];
    State& state = states_[i];
    const auto known = previous.find(slot.name);
    if (known != previous.end()) {
      state = std::move(known->second);
      if (std::ssize(state.values) == slot.size() && holds_point(i)) continue;
    }
    state.values = read(i);
    state.typical = slot.scale > 0 ? slot.scale : typical_magnitude(state.values);
    state.drifts = slot.role == Role::buffer || (slot.is_weight() && trial_.declared.writes_parameters);
    changed.push_back(i);
  }
  displaced_.clear();
  may_have_drifted_ = false;
  return changed;
}

Forward Rig::settle(const Pass& pass) {
  restore({});
  const std::size_t slots_before = slots_.size();
  Forward result = evaluate(pass);
  const std::vector<std::size_t> changed = resync();
  if (!std::exchange(settled_, true)) {
    initialises_itself_ = slots_.size() != slots_before ||
                          std::ranges::any_of(changed, [&](auto slot) { return slots_[slot].is_weight(); });
  }
  unusual_outputs_ = count_unusual(result);
  return result;
}

void Rig::alter(std::function<void(Subject&)> change) {
  change(subject());
  alterations_.push_back(std::move(change));
  may_have_drifted_ = true;
  restore({});
  resync();
}

Forward Rig::forward(const Pass& pass) {
  rebuild();
  restore({});
  return evaluate(pass);
}

Forward Rig::forward(const Direction& direction, double step) {
  return forward(direction.parts, [&](const Part& part, Range chunk, std::span<double> moved) {
    const double* base = values(part.slot).data() + chunk.begin;
    const double reach = step * part.lift;
    components(direction.key, part, chunk, moved);
    for (std::size_t i = 0; i < moved.size(); ++i) moved[i] = base[i] + reach * moved[i];
  });
}

Forward Rig::forward(const std::vector<Part>& parts, const Move& move) {
  rebuild();
  restore(parts);
  displaced_ = parts;
  for (const Part& part : parts) {
    for_each_chunk(part.range, [&](Range chunk) {
      const std::span moved = std::span(scratch_).first(chunk.size());
      move(part, chunk, moved);
      subject_->write(part.slot, chunk.begin, moved, Route::in_place);
    });
  }
  unflushed_ = true;
  return evaluate(trial_.pass());
}

void Rig::stay(const std::vector<Part>& parts, const Move& move) {
  for (const Part& part : parts) {
    for_each_chunk(part.range, [&](Range chunk) {
      const std::span moved = std::span(scratch_).first(chunk.size());
      move(part, chunk, moved);
      std::ranges::copy(moved, states_[part.slot].values.begin() + chunk.begin);
    });
    std::erase(displaced_, part);
  }
}

std::vector<Values> Rig::push_forward(std::span<const Values> tangents) {
  rebuild();
  restore({});
  begin_evaluation();
  return subject_->forward_mode()->jacobian_vector_product(trial_.pass(), tangents);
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
  subject_->backward(upstream, options);
  // A declared cache may hold a result whose graph is now spent.
  unflushed_ = unflushed_ || trial_.declared.flush;
}

void Rig::read_gradient(std::size_t slot, Range range, std::span<double> into) {
  subject_->read_gradient(slot, range.begin, into.first(range.size()));
}

Values Rig::gradient(std::size_t slot) {
  Values result(slots_[slot].size());
  if (!result.empty() && has_gradient(slot)) subject_->read_gradient(slot, 0, result);
  return result;
}

Values Rig::read(std::size_t slot) {
  Values result(slots_[slot].size());
  if (!result.empty()) subject_->read(slot, 0, result);
  return result;
}

void Rig::components(const std::optional<Key>& key, const Part& part, Range range,
                     std::span<double> into) const {
  const Slot& slot = slots_[part.slot];
  into = into.first(range.size());
  if (key) {
    draw(key->fork(slot.name), range.begin, into);
  } else {
    std::ranges::fill(into, 1.0);
  }
  // Scaled element by element: one step for the whole tensor would suit either a mask of -1e9 or the rest.
  const double* base = values(part.slot).data() + range.begin;
  const double least = typical(part.slot);
  for (std::size_t i = 0; i < into.size(); ++i) {
    const double size = std::abs(base[i]);
    into[i] *= ordinary(size) ? (size < least ? least : size) : 0.0;
  }
  for (auto i = std::max(range.begin, slot.held.begin); i < std::min(range.end, slot.held.end); ++i) {
    into[i - range.begin] = 0;
  }
  if (!part.columns) return;
  for (std::int64_t i = range.begin; i < range.end; ++i) {
    const std::int64_t column = i % slot.shape.back();
    if (column < part.columns->begin || column >= part.columns->end) into[i - range.begin] = 0;
  }
}

// Bytes are compared because version counters miss raw writes and running statistics.
bool Rig::holds_point(std::size_t slot) {
  bool same = true;
  for_each_chunk(whole(slot).range, [&](Range chunk) {
    if (!same) return;
    const std::span found = std::span(scratch_).first(chunk.size());
    subject_->read(slot, chunk.begin, found);
    same = identical(found, std::span(values(slot)).subspan(chunk.begin, chunk.size()));
  });
  return same;
}

void Rig::write_point(const Part& part, Route route) {
  if (part.range.size() == 0) return;
  const std::span point = std::span(values(part.slot)).subspan(part.range.begin, part.range.size());
  subject_->write(part.slot, part.range.begin, point, route);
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
  if (!trial_.cold || !instance_) return;
  subject_.reset();
  subject_ = trial_.build(*instance_);
  if (initialises_itself_) evaluate(trial_.pass());
  for (const auto& change : alterations_) change(*subject_);
  if (subject_->slots().size() != slots_.size()) {
    throw std::runtime_error("two instances from the same seed hold different tensors");
  }
  displaced_.clear();
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (!holds_point(i)) write_point(whole(i));
  }
}

void Rig::begin_evaluation() {
  if (std::exchange(unflushed_, false) && trial_.flush) subject_->flush_caches();
  ++trial_.evaluations;
  may_have_drifted_ = true;
}

Forward Rig::evaluate(const Pass& pass) {
  begin_evaluation();
  return subject_->forward(pass);
}

Rig settled(const Trial& trial, Twin twin) {
  Rig rig(trial, instance);
  rig.settle();
  return rig;
}

std::optional<Rig> settled_wide(const Trial& trial, std::string* reason) {
  try {
    return settled(trial, Twin::float64);
  } catch (const LayerError& error) {
    // A kernel may exist in float32 only. A layer that is broken in any precision throws again in its own.
    if (reason != nullptr) *reason = error.what();
    return std::nullopt;
  }
}

Rig settled_widest(const Trial& trial) {
  if (trial.engine == host_engine) {
    if (std::optional<Rig> wide = settled_wide(trial)) return std::move(*wide);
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
