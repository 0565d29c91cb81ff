#include "harness/slopes/predictions.h"

#include <algorithm>

#include "harness/subject/magnitude.h"

namespace gradgate {

Predictions::Predictions(Rig& rig, const Projector& projector, std::span<const std::size_t> focus)
    : rig_(&rig), projector_(&projector), reached_(rig.slots().size()), projections_(rig.slots().size()) {
  if (focus.size() == 1) kept_slot_ = focus.front();
  for (std::size_t row = 0; row < projector.rows(); ++row) {
    // A forward for each backward: a graph cannot always be differentiated twice.
    const double offset = norm(projector.offsets(rig.forward()));
    scatter_ = std::isnan(offset) ? INFINITY : std::max(scatter_, offset);
    rig.backward(projector.upstream(row));
    for (const std::size_t slot : rig.differentiable()) {
      if (row == 0) reached_[slot] = rig.has_gradient(slot);
      if (focus.empty()) project(slot);
    }
    for (const std::size_t slot : focus) project(slot);
    if (kept_slot_) kept_.push_back(rig.gradient(*kept_slot_));
  }
}

void Predictions::project(std::size_t slot) const {
  Slopes& projections = projections_[slot];
  std::vector<Key> keys;
  keys.reserve(projector_->directions());
  for (std::size_t number = 0; number < projector_->directions(); ++number)
    keys.push_back(projector_->direction_key(number));
  for (const double slope : rig_->project_gradient(slot, keys))
    projections.push_back(slope / projector_->gain());
}

void Predictions::project_the_rest() const {
  std::vector<std::size_t> rest = rig_->differentiable();
  std::erase_if(rest, [&](std::size_t slot) { return !projections_[slot].empty(); });
  for (std::size_t row = 0; row < projector_->rows(); ++row) {
    rig_->forward();
    rig_->backward(projector_->upstream(row));
    for (const std::size_t slot : rest) project(slot);
  }
}

const Slopes& Predictions::all(std::size_t slot) const {
  Slopes& projections = projections_[slot];
  if (projections.empty() && reached_[slot]) project_the_rest();
  projections.resize(projector_->rows() * projector_->directions());
  return projections;
}

Slopes Predictions::along(std::span<const std::size_t> slots, std::size_t direction) const {
  Slopes sum(projector_->rows());
  for (const std::size_t slot : slots) {
    const Slopes& projections = all(slot);
    for (std::size_t row = 0; row < sum.size(); ++row)
      sum[row] += projections[row * projector_->directions() + direction];
  }
  return sum;
}

double Predictions::size(std::size_t slot) const { return root_mean_square(all(slot)); }

Slopes Predictions::along(const std::optional<Key>& key, const Part& part) {
  Slopes sum;
  for (const SnapshotPtr& gradient : gradients(part.slot)) {
    sum.push_back(gradient->project(*rig_->point(part.slot), rig_->direction_in(key, part)) /
                  projector_->gain());
  }
  return sum;
}

const std::vector<SnapshotPtr>& Predictions::gradients(std::size_t slot) {
  if (kept_slot_ == slot) return kept_;
  kept_.clear();
  for (std::size_t row = 0; row < projector_->rows(); ++row) {
    rig_->forward();
    rig_->backward(projector_->upstream(row));
    kept_.push_back(rig_->gradient(slot));
  }
  kept_slot_ = slot;
  return kept_;
}

}  // namespace gradgate
