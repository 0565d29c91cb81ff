#include "harness/subject/magnitude.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "harness/subject/noise.h"
#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

constexpr std::size_t sample_size = 128;

std::vector<double> sample_magnitudes(std::size_t size, const std::function<double(std::int64_t)>& at) {
  std::vector<double> sample;
  const auto take = [&](double value) {
    if (value != 0 && ordinary(value)) sample.push_back(std::abs(value));
  };
  if (size > sample_size) {
    for (std::size_t i = 0; i < sample_size; ++i) take(at(Key(0).fork(i).bits() % size));
  }
  if (sample.size() < sample_size / 8) {
    for (std::size_t i = 0; i < size && sample.size() < sample_size; ++i) take(at(i));
  }
  return sample;
}

}  // namespace

double typical_magnitude(std::span<const double> values) {
  return typical_magnitude(std::ssize(values), [&](std::int64_t position) { return values[position]; });
}

double typical_magnitude(std::int64_t size, const std::function<double(std::int64_t)>& at) {
  std::vector<double> sample = sample_magnitudes(size, at);
  if (sample.empty()) return 0.3;
  // A mask's fill value counts once, and whatever dwarfs the lower quartile not at all.
  std::ranges::sort(sample);
  sample.erase(std::unique(sample.begin(), sample.end()), sample.end());
  const auto end = std::ranges::upper_bound(sample, 1e3 * sample[(sample.size() + 1) / 4]);
  return std::accumulate(sample.begin(), end, 0.0) / static_cast<double>(end - sample.begin());
}

double largest_magnitude(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) largest = std::max(largest, ordinary(value) ? std::abs(value) : 0);
  return largest;
}

void add_scaled(std::span<double> sum, double factor, std::span<const double> values) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * values[i];
}

double dot(std::span<const double> left, std::span<const double> right) {
  return vectorised([=] {
    // Separate sums let the compiler use vector instructions without reordering any of them.
    std::array<double, 8> sums{};
    const std::size_t whole = left.size() - left.size() % sums.size();
    for (std::size_t i = 0; i < whole; i += sums.size()) {
      for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += left[i + lane] * right[i + lane];
    }
    for (std::size_t i = whole; i < left.size(); ++i) sums[0] += left[i] * right[i];
    return std::accumulate(sums.begin(), sums.end(), 0.0);
  });
}

}  // namespace gradgate
