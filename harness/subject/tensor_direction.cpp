#include "harness/subject/tensor_direction.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

constexpr std::array<float, noise::run_length> zeros{};
constexpr auto ones = [] {
  std::array<float, noise::run_length> filled{};
  filled.fill(1);
  return filled;
}();

/// Ends a run at the next border of `range`, and returns whether it lies inside.
bool cut_at(noise::Run& run, std::int64_t position, Range range) {
  if (position >= range.end) return false;
  const bool inside = position >= range.begin;
  run.length = std::min(run.length, (inside ? range.end : range.begin) - position);
  return inside;
}

template <class Point, class Gradient>
double slope_of(noise::Run run, double least, const Point* point, const Gradient* gradient) {
  return vectorised([=] {
    std::array<double, noise::run_length> terms;
    for (std::int64_t i = 0; i < run.length; ++i)
      terms[i] = static_cast<double>(gradient[i]) * (run[i] * scale_at(static_cast<double>(point[i]), least));
    std::fill(terms.begin() + run.length, terms.end(), 0.0);
    // Separate sums let the compiler use vector instructions without reordering any of them.
    constexpr std::size_t lanes = 16;
    std::array<double, lanes> sums{};
    for (std::size_t i = 0; i < terms.size(); i += lanes) {
      for (std::size_t lane = 0; lane < lanes; ++lane) sums[lane] += terms[i + lane];
    }
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  });
}

}  // namespace

noise::Run TensorDirection::run_at(std::int64_t position, std::int64_t most) const {
  noise::Run run = key ? noise::run_at(*key, position, most)
                       : noise::Run{ones.data(), ones.data(), std::min(noise::run_length, most)};
  bool moves = !cut_at(run, position, held);
  if (columns) {
    cut_at(run, position % width, {0, width});
    moves = cut_at(run, position % width, *columns) && moves;
  }
  return moves ? run : noise::Run{zeros.data(), ones.data(), run.length};
}

void TensorDirection::components(std::int64_t offset, std::span<const double> point,
                                 std::span<double> into) const {
  for_each_run(offset, std::ssize(into), [&](noise::Run run, Range place) {
    vectorised([=, least = least] {
      for (std::int64_t i = 0; i < run.length; ++i)
        into[place.begin + i] = run[i] * scale_at(point[place.begin + i], least);
    });
  });
}

double TensorDirection::slope(std::int64_t offset, const Numbers& point, const Numbers& gradient) const {
  double sum = 0;
  const auto add_runs = [&](auto base, auto slopes) {
    for_each_run(offset, std::ssize(base), [&](noise::Run run, Range place) {
      sum += slope_of(run, least, &base[place.begin], &slopes[place.begin]);
    });
  };
  std::visit(add_runs, point, gradient);
  if (std::isfinite(sum)) return sum;

  Values along(count_of(point));
  Values slopes(along.size());
  convert(point, along);
  convert(gradient, slopes);
  components(offset, along, along);
  sum = 0;
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    if (along[i] != 0) sum += slopes[i] * along[i];
  }
  return sum;
}

}  // namespace gradgate
