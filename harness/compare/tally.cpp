#include "harness/compare/tally.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/subject/magnitude.h"
#include "harness/subject/noise.h"

namespace gradgate {
namespace {

constexpr std::int64_t most_buckets = 4096;
/// In one dimension the squared mean of noise passes this many of its standard deviations once in a million.
constexpr double skewed_margin = 18;
/// Six standard errors of a median, in median absolute deviations.
constexpr double median_margin = 6 * 1.25 * 1.48;

}  // namespace

Sketch::Sketch(std::int64_t size) : buckets_(std::min(size, most_buckets)) {}

void Sketch::add(std::int64_t offset, std::span<const double> values) {
  Values signs(values.size());
  draw(Key(0), offset, signs);
  for (std::size_t i = 0; i < values.size(); ++i)
    buckets_[(offset + i) % most_buckets] += signs[i] < 0 ? -values[i] : values[i];
}

double median(Values values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

void Tally::add(const Values& expected, const Values& actual) {
  Values difference = actual;
  add_scaled(difference, -1, expected);
  for (const Values& earlier : differences_) products_.push_back(dot(earlier, difference));
  differences_.push_back(std::move(difference));
  const double size = norm(expected);
  growths_.push_back(size > 0 ? norm(actual) / size - 1 : 0);
  squares_ += size * size;
  overlap_ += dot(expected, actual);
}

double Tally::size() const { return std::sqrt(squares_ / std::max(1.0, static_cast<double>(points()))); }

Discrepancy Tally::read(double least_size) const {
  const double unit = std::max({size(), least_size, 1e-300});
  // The noise of two points is unrelated, so their product holds only what lasts.
  const auto pairs = static_cast<double>(products_.size());
  const double lasting = std::accumulate(products_.begin(), products_.end(), 0.0) / pairs;
  Values spread = products_;
  for (double& product : spread) product -= lasting;
  Values norms(points());
  std::ranges::transform(differences_, norms.begin(), [](const Values& each) { return norm(each); });

  Discrepancy found{.apart = median(norms) / unit,
                    .bias = std::sqrt(std::max(lasting, 0.0)) / unit,
                    .chance = std::sqrt(skewed_margin * norm(spread) / pairs) / unit};
  found.noise = std::sqrt(std::max(0.0, found.apart * found.apart - found.bias * found.bias));
  if (size() <= least_size) return found;
  found.growth = median(growths_);
  Values deviations = growths_;
  for (double& deviation : deviations) deviation = std::abs(deviation - found.growth);
  found.growth_chance = median_margin * median(deviations) / std::sqrt(static_cast<double>(points()));
  found.factor = overlap_ / squares_;
  return found;
}

}  // namespace gradgate
