// The ways in which a tensor is moved from a point, as data that any device can carry out.
#pragma once

#include "harness/subject/snapshot.h"

namespace gradgate {

/// With x the point's element, r the reach, and n the direction's random number there.
enum class Motion {
  step,    ///< factor * x + r * (the direction's component)
  shrink,  ///< x * (1 - r|n|), and r|n| * least for 0. Keeps probabilities and variances in their domain.
  nudge,   ///< x * (1 - rn)
  nudge_inwards,  ///< x * (1 - 2r(|n| - 0.5))
  add,            ///< x + r * (the element of `addend`)
};

/// An element that is not ordinary is not shrunk or nudged.
struct Displacement {
  Motion motion = Motion::step;
  TensorDirection direction;  ///< Only its range is moved.
  double reach = 0;
  double factor = 1;
  Dtype rounded_to = Dtype::float64;  ///< Before the slot's own type rounds it.
  SnapshotPtr addend;

  /// The new values from position `offset` on, given the point's there.
  void apply(std::int64_t offset, const Numbers& point, const MutableNumbers& moved) const;
};

}  // namespace gradgate
