// Finite differences along one direction, at one step or down a ladder of them.
#pragma once

#include <array>
#include <vector>

#include "harness/slopes/projector.h"

namespace gradgate {

/// Both one-sided slopes of every output, at one step.
struct Measurement {
  double step = 0;
  Values central;   ///< Their mean.
  Values gap;       ///< Right minus left. Curvature's shrinks with the step; a kink's stays.
  Slopes weighed;   ///< The central slopes under each row.
  double size = 0;  ///< The norm of the central slopes.
};

Measurement measure(const Projector& projector, const Direction& direction, double step);

/// The Clarke bracket under one row. Each output gets its own interval before they are summed, because summed
/// kinks hide each other.
std::array<double, 2> bracket(const Projector& projector, const Measurement& measurement, std::size_t row);

/// For a smooth output the central slope stays and the gap falls with the step. The rest is drift. It is kept
/// as a change of the output, not a slope, because rounding is then the same on every rung.
Values drift_between(const Measurement& wide, const Measurement& narrow);

/// Measurements from the widest step down, each a quarter of the last, until the type gives out or no
/// narrower one could bear out the prediction.
std::vector<Measurement> descend(const Projector& projector, const Direction& direction,
                                 const Slopes& predicted);

/// The last three rungs of the shortest ladder, if they show an error that no narrower step could explain.
std::vector<Measurement> steady_error(const Projector& projector, const Direction& direction,
                                      const Slopes& predicted);

/// A cheap look at a part, good where a verdict has already been proven nearby. All three are absolute.
struct SpotCheck {
  double error = 0;  ///< The distance between prediction and measurement.
  double size = 0;   ///< The larger of the two.
  bool wrong = false;
};

/// Measures at `step`, and again at a quarter of it if the error is above `negligible` and not plainly real.
/// It is wrong if the error stays.
SpotCheck spot_check(const Projector& projector, const Direction& direction, const Slopes& predicted,
                     double step, double negligible = 0);

}  // namespace gradgate
