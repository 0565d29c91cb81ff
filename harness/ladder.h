// Finite differences along one direction, at one step or down a ladder of them.
#pragma once

#include <array>
#include <vector>

#include "harness/gauge.h"

namespace gradgate {

/// Both one-sided slopes of every output, at one step.
struct Measurement {
  double step = 0;
  Values central;   ///< Their mean.
  Values gap;       ///< Right minus left. Curvature's shrinks with the step; a kink's stays.
  Slopes weighed;   ///< The central slopes under each row.
  double size = 0;  ///< The norm of the central slopes.
};

Measurement measure(const Gauge& gauge, const Direction& direction, double step);

/// The Clarke bracket under one row. Each output gets its own interval before they are summed, because summed
/// kinks hide each other.
std::array<double, 2> bracket(const Gauge& gauge, const Measurement& measurement, std::size_t row);

/// Measurements from the widest step down to where the type gives out, each a quarter of the last.
std::vector<Measurement> descend(const Gauge& gauge, const Direction& direction);

/// A cheap look at a part, good where a verdict has already been proven nearby. All three are absolute.
struct Glance {
  double error = 0;  ///< The distance between prediction and measurement.
  double size = 0;   ///< The larger of the two.
  bool wrong = false;
};

/// Measures at `step`, and again at a quarter of it if the error is above `negligible`. It is wrong if the
/// error stays.
Glance glance(const Gauge& gauge, const Direction& direction, const Slopes& predicted, double step,
              double negligible = 0);

}  // namespace gradgate
