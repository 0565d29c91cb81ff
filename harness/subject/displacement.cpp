#include "harness/subject/displacement.h"

#include <array>
#include <cmath>

#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

/// Sets each of one run's cells to `formula` of its point and of its entry in `others`.
template <class Others, class Formula>
void set_run(const MutableNumbers& moved, Dtype rounded_to, const Numbers& point, Others others,
             Formula formula) {
  const auto compute = [&]<class From, class To>(std::span<From> from, std::span<To> to) {
    vectorised([=] {
      for (std::size_t i = 0; i < to.size(); ++i)
        to[i] = static_cast<To>(formula(static_cast<double>(from[i]), others[i]));
    });
  };
  if (rounded_to == Dtype::float64 || rounded_to == dtype_of(moved)) return std::visit(compute, point, moved);
  std::array<double, noise::run_length> room;
  const std::span<double> wide = std::span(room).first(count_of(moved));
  std::visit(compute, point, MutableNumbers(wide));
  round_to(rounded_to, wide);
  convert(numbers_in(wide), moved);
}

}  // namespace

void Displacement::apply(std::int64_t offset, const Numbers& point, const MutableNumbers& moved) const {
  const std::int64_t count = count_of(moved);
  const auto along = [&](const TensorDirection& path, auto formula) {
    path.for_each_run(offset, count, [&](noise::Run run, Range place) {
      set_run(part_of(moved, place), rounded_to, part_of(point, place), run, formula);
    });
  };
  const TensorDirection everywhere{.key = direction.key};
  const double r = reach;
  const double least = direction.least;
  switch (motion) {
    case Motion::step:
      return along(direction,
                   [=, f = factor](double x, double n) { return f * x + r * (n * scale_at(x, least)); });
    case Motion::shrink:
      return along(everywhere, [=](double x, double n) {
        const double share = r * std::abs(n);
        return x == 0 ? share * least : x * (ordinary(x) ? 1 - share : 1);
      });
    case Motion::nudge:
      return along(everywhere, [=](double x, double n) { return x * (ordinary(x) ? 1 - r * n : 1); });
    case Motion::nudge_inwards:
      return along(everywhere, [=](double x, double n) {
        return x * (ordinary(x) ? 1 - r * (2 * (std::abs(n) - 0.5)) : 1);
      });
    case Motion::add: {
      Values scratch;
      const std::span added = addend->chunk({offset, offset + count}, scratch);
      return everywhere.for_each_run(offset, count, [&](noise::Run, Range place) {
        set_run(part_of(moved, place), rounded_to, part_of(point, place), &added[place.begin],
                [=](double x, double a) { return x + r * a; });
      });
    }
  }
}

}  // namespace gradgate
