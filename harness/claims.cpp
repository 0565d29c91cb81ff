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

std::vector<Projection> project(Rig& rig, const Gauge& gauge) {
  std::vector<Projection> projections(rig.slots().size(), {false, Slopes(gauge.directions())});
  Values gradient;
  Values components;
  for (const std::size_t slot : rig.differentiable()) {
    Projection& projection = projections[slot];
    projection.reached = rig.has_gradient(slot);
    if (!projection.reached) continue;
    const Part whole = rig.whole(slot);
    for_each_chunk(whole.range, [&](Range chunk) {
      gradient.resize(chunk.size());
      components.resize(chunk.size());
      rig.read_gradient(slot, chunk, gradient);
      for (std::size_t direction = 0; direction < gauge.directions(); ++direction) {
        rig.components(gauge.direction_key(direction), whole, chunk, components);
        projection.along[direction] += slope_along(gradient, components) / gauge.gain();
      }
    });
  }
  return projections;
}

Claims::Claims(Rig& rig, const Gauge& gauge) : rig_(&rig), gauge_(&gauge) {
  for (std::size_t row = 0; row < gauge.rows(); ++row) {
    // A forward for each backward: a graph cannot always be differentiated twice.
    const double offset = norm(gauge.offsets(rig.forward()));
    scatter_ = std::isnan(offset) ? INFINITY : std::max(scatter_, offset);
    rig.backward(gauge.upstream(row));
    rows_.push_back(project(rig, gauge));
  }
}

bool Claims::reached(std::size_t slot) const { return rows_.front()[slot].reached; }

Slopes Claims::along(std::span<const std::size_t> slots, std::size_t direction) const {
  Slopes sum(rows_.size());
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    for (const std::size_t slot : slots) sum[row] += rows_[row][slot].along[direction];
  }
  return sum;
}

Slopes Claims::all(std::size_t slot) const {
  Slopes result;
  for (const auto& row : rows_) result.insert(result.end(), row[slot].along.begin(), row[slot].along.end());
  return result;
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
