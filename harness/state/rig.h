// A subject held at a point, so that it is a repeatable function of its tensors.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "harness/state/direction.h"
#include "harness/state/trial.h"

namespace gradgate {

/// Keeps a snapshot of every slot (the point),
/// and puts back before each forward whatever a step or the layer itself changed.
class Rig {
 public:
  /// Builds the subject and takes its values as the point. Runs no forward.
  Rig(Trial trial, Twin twin);
  /// Holds a subject from elsewhere, such as a clone. Such a rig is never cold.
  Rig(Trial trial, std::unique_ptr<Subject> subject);
  Rig(Rig&&) = default;
  Rig& operator=(Rig&&) = default;

  const Trial& trial() const { return trial_; }
  /// Empty for a subject from elsewhere.
  std::optional<Twin> twin() const { return twin_; }
  /// The narrowest type that it computes in.
  Dtype precision() const;
  /// The subject, with its slots at the point.
  Subject& subject();
  const std::vector<Slot>& slots() const { return slots_; }
  std::optional<std::size_t> find(const std::string& name) const;
  /// The non-empty slots that should get a gradient.
  std::vector<std::size_t> differentiable() const;
  Part whole(std::size_t slot) const { return {slot, {0, slots_[slot].size()}}; }

  // The point.

  const SnapshotPtr& point(std::size_t slot) const { return states_[slot].point; }
  /// Of every slot.
  std::vector<SnapshotPtr> point() const;
  /// The least size of a step in any element of the slot.
  double typical(std::size_t slot) const { return states_[slot].typical; }
  /// The direction of this key through a part. The key is forked by the slot's name.
  TensorDirection direction_in(const std::optional<Key>& key, const Part& part) const;
  /// The slot's type must hold the values.
  void assign(std::size_t slot, SnapshotPtr values, Route route = Route::in_place);
  void move(const Shift& shift, Route route = Route::in_place);
  /// The same from other values than the point's. The shift must take in the whole slot.
  void move(const Shift& shift, const SnapshotPtr& from);
  /// Moves to another rig's point, in the slots that have the same name and shape.
  void adopt(const Rig& other, Route route = Route::in_place);
  /// Takes the subject's present slots and values as the point,
  /// and returns the slots that are new or changed.
  std::vector<std::size_t> resync();

  // What the first forward does.

  /// Runs a forward and takes what it leaves as the point: lazy shapes, initialised weights, statistics.
  Forward settle(const Pass& pass);
  Forward settle() { return settle(trial_.pass()); }
  bool is_settled() const { return settled_; }
  /// Whether the first forward made or resized a tensor, or changed a parameter.
  bool initialises_itself() const { return initialises_itself_; }
  /// How many outputs of the last settling forward were not ordinary numbers.
  std::int64_t unusual_outputs() const { return unusual_outputs_; }

  // Passes.

  /// Changes the subject in a way that may add slots, such as opening its stages.
  void alter(std::function<void(Subject&)> change);
  /// See Subject::replace_input. It becomes part of the point.
  void replace_input(std::size_t slot, const Shape& shape, std::span<const double> values);
  Forward forward(const Pass& pass);
  Forward forward() { return forward(trial_.pass()); }
  /// A forward at `step` times `direction` from the point, which stays. If the trial's traits list
  /// straight-through estimators, their detached values stay as they are at the point.
  Forward forward(const Direction& direction, double step);
  /// The change of each output along the key's direction through a slot, by the subject's forward mode.
  std::vector<Values> push_forward(Key key, std::size_t slot);
  /// Differentiates the last forward. It does nothing for a case that is forward only.
  void backward(std::span<const Values> upstream, const Backward& options = {});

  // What the last pass left.

  bool has_gradient(std::size_t slot) {
    return !trial_.declared.forward_only && subject_->has_gradient(slot);
  }
  /// Zeros if there is none.
  SnapshotPtr gradient(std::size_t slot);
  /// The gradient's dot product with each key's direction through the slot.
  Values project_gradient(std::size_t slot, std::span<const Key> keys);
  void drop_gradients() { subject_->drop_gradients(); }
  SnapshotPtr read(std::size_t slot) { return subject_->snapshot(slot, slots_[slot].size()); }
  bool holds_point(std::size_t slot) { return subject_->holds(slot, *point(slot)); }
  /// Returns the parameters that it changed. From now on they are put back like buffers.
  std::vector<std::size_t> notice_written_weights();

 private:
  friend class InstancePool;
  /// Both then hold one subject.
  Rig(const Rig&) = default;

  struct State {
    SnapshotPtr point;
    double typical = 0;
    bool drifts = false;  ///< A forward may change it.
  };

  void write_point(const Part& part, Route route = Route::in_place);
  /// Returns the subject to the point, apart from parts that are about to be written.
  void restore(const std::vector<Part>& overwritten);
  void rebuild();
  void hold_cuts(const Direction& direction);
  void begin_evaluation();
  Forward evaluate(const Pass& pass);

  Trial trial_;
  std::optional<Twin> twin_;
  std::shared_ptr<Subject> subject_;
  std::vector<Slot> slots_;
  std::unordered_map<std::string, std::size_t> places_;
  std::vector<State> states_;
  std::vector<Part> displaced_;
  std::vector<std::function<void(Subject&)>> alterations_;
  std::int64_t unusual_outputs_ = 0;
  bool settled_ = false;
  bool initialises_itself_ = false;
  bool may_have_drifted_ = false;
  bool unflushed_ = false;
  bool knows_cuts_ = false;  ///< The subject has recorded its cuts at the present point.
};

/// A rig after its first forward. Its subject may have served an earlier contract, so a check that is about
/// a new instance constructs its own rig. Change more than its values only through the rig.
Rig settled(const Trial& trial, Twin twin);

/// A settled float64 rig on the host: the layer's own, or failing that its oracle. If there is neither,
/// nothing and the reason.
std::optional<Rig> settled_wide(const Trial& trial, std::string* reason = nullptr);

/// A settled rig in the widest precision that the trial's own engine has.
Rig settled_widest(const Trial& trial);

std::int64_t count_unusual(const Forward& forward);

}  // namespace gradgate
