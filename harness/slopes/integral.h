// Judging a gradient in a narrow type alone. Small steps drown in rounding there, so these are wide: along
// any segment the forward changes by the integral of its gradient, whatever curves and kinks lie between.
#pragma once

#include <optional>
#include <string>

#include "harness/slopes/verdict.h"
#include "harness/state/rig.h"

namespace gradgate {

struct Integral {
  Verdict verdict = Verdict::inconclusive;
  Obstacle obstacle = Obstacle::precision;
  double error = 0;              ///< Relative, for a failure.
  std::optional<double> factor;  ///< Backward over the truth, if that explains the failure.
  double resolution = 0;         ///< For a pass.
};

/// Judges one slot of a rig at a jittered point: all its elements, or those at which `part` is not 0.
Integral integrate(Rig& rig, std::size_t slot, const SnapshotPtr& part = {});

struct WeakPart {
  SnapshotPtr elements;     ///< 1 in the part and 0 elsewhere; null if there is none.
  std::string description;  ///< Such as "16 of its 24 rows, from row 0 to row 15".
};

/// The rows, or else the columns, whose claimed gradient is far below the rest's, and hides behind it.
WeakPart weak_part(Rig& rig, std::size_t slot);

}  // namespace gradgate
