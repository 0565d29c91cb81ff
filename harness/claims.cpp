#include "harness/claims.h"

#include <algorithm>

#include "harness/magnitude.h"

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

Claims::Claims(Rig& rig, const Gauge& gauge, std::span<const std::size_t> focus)
    : rig_(&rig), gauge_(&gauge), reached_(rig.slots().size()), projections_(rig.slots().size()) {
  if (focus.size() == 1) kept_slot_ = focus.front();
  for (std::size_t row = 0; row < gauge.rows(); ++row) {
    // A forward for each backward: a graph cannot always be differentiated twice.
    const double offset = norm(gauge.offsets(rig.forward()));
    scatter_ = std::isnan(offset) ? INFINITY : std::max(scatter_, offset);
    rig.backward(gauge.upstream(row));
    for (const std::size_t slot : rig.differentiable()) {
      if (row == 0) reached_[slot] = rig.has_gradient(slot);
      if (focus.empty()) project(slot);
    }
    for (const std::size_t slot : focus) project(slot);
    if (kept_slot_) kept_.push_back(rig.gradient(*kept_slot_));
  }
}

void Claims::project(std::size_t slot) const {
  Slopes& projections = projections_[slot];
  projections.resize(projections.size() + gauge_->directions());
  if (!rig_->has_gradient(slot)) return;
  const std::span along = std::span(projections).last(gauge_->directions());
  const Part whole = rig_->whole(slot);
  Values gradient;
  Values components;
  for_each_chunk(whole.range, [&](Range chunk) {
    gradient.resize(chunk.size());
    components.resize(chunk.size());
    rig_->read_gradient(slot, chunk, gradient);
    for (std::size_t direction = 0; direction < along.size(); ++direction) {
      rig_->components(gauge_->direction_key(direction), whole, chunk, components);
      along[direction] += slope_along(gradient, components) / gauge_->gain();
    }
  });
}

void Claims::project_the_rest() const {
  std::vector<std::size_t> rest = rig_->differentiable();
  std::erase_if(rest, [&](std::size_t slot) { return !projections_[slot].empty(); });
  for (std::size_t row = 0; row < gauge_->rows(); ++row) {
    rig_->forward();
    rig_->backward(gauge_->upstream(row));
    for (const std::size_t slot : rest) project(slot);
  }
}

const Slopes& Claims::all(std::size_t slot) const {
  Slopes& projections = projections_[slot];
  if (projections.empty() && reached_[slot]) project_the_rest();
  projections.resize(gauge_->rows() * gauge_->directions());
  return projections;
}

Slopes Claims::along(std::span<const std::size_t> slots, std::size_t direction) const {
  Slopes sum(gauge_->rows());
  for (const std::size_t slot : slots) {
    const Slopes& projections = all(slot);
    for (std::size_t row = 0; row < sum.size(); ++row)
      sum[row] += projections[row * gauge_->directions() + direction];
  }
  return sum;
}

double Claims::size(std::size_t slot) const { return root_mean_square(all(slot)); }

Slopes Claims::along(const std::optional<Key>& key, const Part& part) {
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
  for (double& slope : sum) slope /= gauge_->gain();
  return sum;
}

const std::vector<Values>& Claims::gradients(std::size_t slot) {
  if (kept_slot_ == slot) return kept_;
  kept_.clear();
  for (std::size_t row = 0; row < gauge_->rows(); ++row) {
    rig_->forward();
    rig_->backward(gauge_->upstream(row));
    kept_.push_back(rig_->gradient(slot));
  }
  kept_slot_ = slot;
  return kept_;
}

}  // namespace gradgate
