// How large a tensor's values are.
#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <span>

namespace gradgate {

/// False for NaN, infinities and masks at the end of a type's range, none of which can be moved or measured.
inline bool ordinary(double value) { return std::abs(value) < 1e30; }

/// The usual magnitude of the non-zero values, which masks and outliers do not sway; 0.3 if all are zero.
double typical_magnitude(std::span<const double> values);
/// The same of `size` values, of which it reads a sample.
double typical_magnitude(std::int64_t size, const std::function<double(std::int64_t)>& at);

/// The largest magnitude among the ordinary values.
double largest_magnitude(std::span<const double> values);

/// sum += factor * values
void add_scaled(std::span<double> sum, double factor, std::span<const double> values);

double dot(std::span<const double> left, std::span<const double> right);
inline double norm(std::span<const double> values) { return std::sqrt(dot(values, values)); }
inline double root_mean_square(std::span<const double> values) {
  return values.empty() ? 0 : norm(values) / std::sqrt(static_cast<double>(values.size()));
}

}  // namespace gradgate
