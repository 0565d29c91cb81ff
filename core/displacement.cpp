#include "core/displacement.h"

#include <cmath>

#include "core/magnitude.h"
#include "core/vectorised.h"

namespace gradgate {
namespace {

void step(std::span<const double> point, double factor, double reach, std::span<double> moved) {
  vectorised([=] {
    for (std::size_t i = 0; i < moved.size(); ++i) moved[i] = factor * point[i] + reach * moved[i];
  });
}

}  // namespace

void Displacement::apply(std::int64_t offset, std::span<const double> point, std::span<double> moved) const {
  if (motion == Motion::step) {
    course.components(offset, point, moved);
    step(point, factor, reach, moved);
  } else if (motion == Motion::add) {
    addend->read(offset, moved);
    step(point, 1, reach, moved);
  } else {
    draw(course.key.value(), offset, moved);
    std::ranges::transform(point, moved, moved.begin(), [&](double x, double number) {
      if (!ordinary(x)) return x;
      if (motion == Motion::nudge) return x * (1 - reach * number);
      if (motion == Motion::nudge_inwards) return x * (1 - reach * (2 * (std::abs(number) - 0.5)));
      const double share = reach * std::abs(number);
      return x == 0 ? share * course.least : x * (1 - share);
    });
  }
  round_to(rounded_to, moved);
}

}  // namespace gradgate
