#include "core/displacement.h"

#include <cmath>

#include "core/magnitude.h"

namespace gradgate {

void Displacement::apply(std::int64_t offset, std::span<const double> point, std::span<double> moved) const {
  const auto each = [&](auto formula) {
    for (std::size_t i = 0; i < moved.size(); ++i) moved[i] = formula(point[i], moved[i]);
  };
  if (motion == Motion::step) {
    course.components(offset, point, moved);
    each([factor = factor, reach = reach](double x, double component) {
      return factor * x + reach * component;
    });
  } else if (motion == Motion::add) {
    addend->read(offset, moved);
    each([reach = reach](double x, double added) { return x + reach * added; });
  } else {
    draw(course.key.value(), offset, moved);
    each([&](double x, double number) {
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
