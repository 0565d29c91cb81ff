#include "harness/slopes/ladder.h"

#include <algorithm>

#include "harness/slopes/thresholds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// Stands for the drift of a step that left the layer's domain. Its square is still finite.
constexpr double boundless = 1e99;

/// The shortest ladder ends on a step of 4e-6.
constexpr int fewest_rungs = 9;

/// A ripple that explained the error would make the last three rungs drift by its period over their step. If
/// they drift so little, it would be too fine for the narrowest rungs to follow.
bool error_is_final(std::span<const Measurement> rungs, const Slopes& predicted) {
  constexpr double finest_period = 0x1p-24;
  const std::span last = rungs.last(3);
  const double drift = std::max(norm(drift_between(last[0], last[1])), norm(drift_between(last[1], last[2])));
  const double error = distance(predicted, last[2].weighed);
  return std::isfinite(error) && drift < error * finest_period;
}

}  // namespace

Measurement measure(const Projector& projector, const Direction& direction, double step) {
  Measurement result{step, projector.slopes(direction, step), projector.slopes(direction, -step)};
  for (std::size_t i = 0; i < result.central.size(); ++i) {
    const double right = result.central[i];
    const double left = result.gap[i];
    result.central[i] = (right + left) / 2;
    result.gap[i] = right - left;
  }
  result.weighed = projector.weigh(result.central);
  result.size = norm(result.central);
  return result;
}

std::array<double, 2> bracket(const Projector& projector, const Measurement& measurement, std::size_t row) {
  double half_width = 0;
  for (std::size_t i = 0; i < measurement.gap.size(); ++i) {
    half_width += std::abs(projector.weights(row)[i] * measurement.gap[i]) / 2;
  }
  return {measurement.weighed[row] - half_width, measurement.weighed[row] + half_width};
}

Values drift_between(const Measurement& wide, const Measurement& narrow) {
  Values drift(wide.central.size());
  for (std::size_t i = 0; i < drift.size(); ++i) {
    const double value = wide.step * (std::abs(wide.central[i] - narrow.central[i]) +
                                      std::abs(narrow.gap[i] - wide.gap[i] / 4));
    drift[i] = value < boundless ? value : boundless;
  }
  return drift;
}

std::vector<Measurement> descend(const Projector& projector, const Direction& direction,
                                 const Slopes& predicted) {
  constexpr int most_rungs = 15;
  const double too_narrow = std::min(projector.epsilon(), 1e-4);
  std::vector<Measurement> rungs;
  for (int rung = 1; rung <= most_rungs && std::pow(widest_step, rung) > too_narrow; ++rung) {
    rungs.push_back(measure(projector, direction, std::pow(widest_step, rung)));
    if (rung >= fewest_rungs && error_is_final(rungs, predicted)) break;
  }
  return rungs;
}

std::vector<Measurement> steady_error(const Projector& projector, const Direction& direction,
                                      const Slopes& predicted) {
  std::vector<Measurement> rungs;
  for (const int rung : {fewest_rungs - 2, fewest_rungs - 1, fewest_rungs})
    rungs.push_back(measure(projector, direction, std::pow(widest_step, rung)));
  if (!error_is_final(rungs, predicted)) rungs.clear();
  return rungs;
}

SpotCheck spot_check(const Projector& projector, const Direction& direction, const Slopes& predicted,
                     double step, double negligible) {
  const Measurement wide = measure(projector, direction, step);
  SpotCheck result{distance(predicted, wide.weighed), std::fmax(wide.size, root_mean_square(predicted))};
  const double least = std::max(slack, close_agreement(projector.epsilon())) * result.size;
  if (result.error <= std::max(least, negligible)) return result;
  // A kink, curvature or noise that could explain the error would also part the two one-sided slopes. Those
  // of a single output may meet by chance.
  const double doubt = norm(wide.gap) + norm(projector.rounding()) / step;
  result.wrong = is_float64(projector.epsilon()) && projector.measured() > 1 && result.error > 100 * doubt;
  if (result.wrong) return result;
  const Measurement narrow = measure(projector, direction, step / 4);
  result.error = std::min(result.error, distance(predicted, narrow.weighed));
  const double uncertainty =
      std::max(distance(wide.weighed, narrow.weighed), norm(projector.rounding()) / step);
  result.wrong = result.error > std::max({least, negligible, margin * uncertainty});
  return result;
}

}  // namespace gradgate
