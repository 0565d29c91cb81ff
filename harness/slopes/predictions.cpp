#include "harness/slopes/predictions.h"

#include <algorithm>

#include "core/magnitude.h"

namespace gradgate {

double slope_along(std::span<const double> gradient, std::span<const double> components) {
  double sum = dot(gradient, components);
  if (std::isfinite(sum)) return sum;
  sum = 0;
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    if (components[i] != 0) sum += gradient[i] * components[i];
  }
  return sum;
}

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
  projections.resize(projections.size() + projector_->directions());
  if (!rig_->has_gradient(slot)) return;
  const std::span along = std::span(projections).last(projector_->directions());
  const Part whole = rig_->whole(slot);
  Values gradient;
  Values components;
  for_each_chunk(whole.range, [&](Range chunk) {
    gradient.resize(chunk.size());
    components.resize(chunk.size());
    rig_->read_gradient(slot, chunk, gradient);
    for (std::size_t direction = 0; direction < along.size(); ++direction) {
      rig_->components(projector_->direction_key(direction), whole, chunk, components);
      along[direction] += slope_along(gradient, components) / projector_->gain();
    }
  });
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
  const std::vector<Values>& rows = gradients(part.slot);
  Slopes sum(rows.size());
  Values components;
  for_each_chunk(part.range, [&](Range chunk) {
    components.resize(chunk.size());
    rig_->components(key, part, chunk, components);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      sum[row] += slope_along(std::span(rows[row]).subspan(chunk.begin, chunk.size()), components);
    }
  });
  for (double& slope : sum) slope /= projector_->gain();
  return sum;
}

const std::vector<Values>& Predictions::gradients(std::size_t slot) {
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
