// Comparing a layer in a narrow type with a twin in float64, at dithered points that both types hold.
#pragma once

#include <optional>
#include <vector>

#include "harness/compare/observation.h"
#include "harness/compare/tally.h"

namespace gradgate {

/// An output or a gradient in both twins. A gradient is sure to have its values only if it departs.
struct TwinTensor {
  Reading expected;    ///< At the first point.
  SnapshotPtr actual;  ///< Null if it is missing, or has another shape.
  Discrepancy found;
  double allowed = 0;     ///< The lasting error that rounding explains.
  double tolerance = 0;   ///< What the case declares.
  double resolution = 0;  ///< The most that it can be wrong, if it does not depart.
  bool finite = true;     ///< False if it is not where the expected one is.
  bool departs = false;
  bool cancels = false;  ///< It is zero but for rounding, and so is judged beside the others.
  /// For a gradient: its error would move no output beyond rounding. For an output in float32: its error is
  /// at most one rounding of the largest tensor, as in `(w + small) - w`.
  bool below_rounding = false;

  /// The factor, if one explains the departure.
  std::optional<double> factor() const;
};

struct Twins {
  Dtype precision = Dtype::float32;
  std::vector<TwinTensor> outputs;
  std::vector<TwinTensor> gradients;

  bool outputs_agree() const;
};

struct TwinOptions {
  std::optional<Dtype> precision;  ///< Whose rounding is allowed. By default the narrow rig's.
  bool move_parameters = true;
};

/// Compares floating outputs, and gradients, around the wide rig's point. It leaves both rigs there. One
/// point is enough where they agree closely, and otherwise it takes more, until what lasts is told from what
/// does not.
Twins compare_twins(Rig& wide, Rig& narrow, const TwinOptions& options = {});

}  // namespace gradgate
