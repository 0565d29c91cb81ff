#include "harness/ladder.h"

#include <algorithm>

#include "harness/magnitude.h"
#include "harness/thresholds.h"

namespace gradgate {

Measurement measure(const Gauge& gauge, const Direction& direction, double step) {
  Measurement result{step, gauge.slopes(direction, step), gauge.slopes(direction, -step)};
  for (std::size_t i = 0; i < result.central.size(); ++i) {
    const double right = result.central[i];
    const double left = result.gap[i];
    result.central[i] = (right + left) / 2;
    result.gap[i] = right - left;
  }
  result.weighed = gauge.weigh(result.central);
  result.size = norm(result.central);
  return result;
}

std::array<double, 2> bracket(const Gauge& gauge, const Measurement& measurement, std::size_t row) {
  double half_width = 0;
  for (std::size_t i = 0; i < measurement.gap.size(); ++i) {
    half_width += std::abs(gauge.weights(row)[i] * measurement.gap[i]) / 2;
  }
  return {measurement.weighed[row] - half_width, measurement.weighed[row] + half_width};
}

std::vector<Measurement> descend(const Gauge& gauge, const Direction& direction) {
  constexpr int most_rungs = 15;
  const double too_narrow = std::min(gauge.epsilon(), 1e-4);
  std::vector<Measurement> rungs;
  for (int rung = 1; rung <= most_rungs && std::pow(widest_step, rung) > too_narrow; ++rung) {
    rungs.push_back(measure(gauge, direction, std::pow(widest_step, rung)));
  }
  return rungs;
}

Glance glance(const Gauge& gauge, const Direction& direction, const Slopes& predicted, double step,
              double negligible) {
  const Measurement wide = measure(gauge, direction, step);
  Glance result{distance(predicted, wide.weighed), std::fmax(wide.size, root_mean_square(predicted))};
  const double least = std::max(slack, close_agreement(gauge.epsilon())) * result.size;
  if (result.error <= std::max(least, negligible)) return result;
  const Measurement narrow = measure(gauge, direction, step / 4);
  result.error = std::min(result.error, distance(predicted, narrow.weighed));
  const double doubt = std::max(distance(wide.weighed, narrow.weighed), norm(gauge.rounding()) / step);
  result.wrong = result.error > std::max({least, negligible, margin * doubt});
  return result;
}

}  // namespace gradgate
