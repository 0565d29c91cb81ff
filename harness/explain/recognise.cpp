#include "harness/explain/recognise.h"

#include "harness/slopes/ladder.h"
#include "harness/slopes/thresholds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// Well below the growth that a baseline counts as worse.
constexpr double most_growth = 4;

std::int64_t position_of(const Shape& index, const Shape& shape) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) position = position * shape[axis] + index[axis];
  return position;
}

}  // namespace

bool recognise(const Point& point, std::size_t slot, const Finding& earlier) {
  const double step = likely_step(point.projector.epsilon());
  const Direction direction = point.through({&slot, 1}, 0);
  Slopes predicted = point.predictions.along({&slot, 1}, 0);
  const SpotCheck seen = spot_check(point.projector, direction, predicted, step);
  if (!seen.wrong) return false;
  if (seen.error <= most_growth * earlier.error.value_or(0) * seen.size) return true;

  // One element's share of a random projection varies widely. Is it off by the same factor, and the rest
  // right?
  const Shape& shape = point.rig.slots()[slot].shape;
  if (!earlier.index || !earlier.analytic || !earlier.numeric || earlier.shape != shape) return false;
  const std::int64_t position = position_of(*earlier.index, shape);
  const Measurement element =
      measure(point.projector, {direction.key, {{slot, {position, position + 1}}}}, step);
  add_scaled(predicted, 1 - *earlier.analytic / *earlier.numeric, element.weighed);
  return distance(predicted, measure(point.projector, direction, step).weighed) < 0.01 * seen.error;
}

}  // namespace gradgate
