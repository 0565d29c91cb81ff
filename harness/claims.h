// What backward predicts at one point.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "harness/gauge.h"

namespace gradgate {

/// One gradient, seen along each of a gauge's directions.
struct Projection {
  bool reached = false;
  Slopes along;
};

/// Projects the gradients of the rig's last backward, which are then not needed any more. One entry a slot.
std::vector<Projection> project(Rig& rig, const Gauge& gauge);

/// The slopes that a rig's backward predicts under each row of a gauge. The gauge may belong to a twin of the
/// rig at the same point. Gradients are not stored, so memory does not grow with the rows.
class Claims {
 public:
  Claims(Rig& rig, const Gauge& gauge);

  bool reached(std::size_t slot) const;
  bool finite(std::size_t slot) const { return std::isfinite(size(slot)); }
  /// The prediction along one of the gauge's directions, through whole slots.
  Slopes along(std::span<const std::size_t> slots, std::size_t direction) const;
  /// Every prediction for a slot, over rows and directions.
  Slopes all(std::size_t slot) const;
  /// The root mean square of all().
  double size(std::size_t slot) const;
  /// The largest distance of a repeated forward from the gauge's centre, in its units.
  double scatter() const { return scatter_; }

  /// The prediction along any direction through part of one slot.
  Slopes along(const std::optional<Key>& key, const Part& part);
  /// A slot's gradient under each row's upstream. Runs backward again, and keeps only the latest slot's.
  const std::vector<Values>& gradients(std::size_t slot);

 private:
  Rig* rig_;
  const Gauge* gauge_;
  std::vector<std::vector<Projection>> rows_;
  double scatter_ = 0;
  std::optional<std::size_t> kept_slot_;
  std::vector<Values> kept_;
};

/// The dot product of a gradient and a direction, in which elements that do not move count for nothing even
/// if their gradient is NaN.
double slope_along(std::span<const double> gradient, std::span<const double> components);

}  // namespace gradgate
