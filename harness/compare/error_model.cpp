#include "harness/compare/error_model.h"

#include <algorithm>
#include <cmath>

namespace gradgate {
namespace {

/// Two samples show only the usual size of a rounding error, and another algorithm may round more often.
constexpr double worst_margin = 16;
/// A norm is steadier than a maximum. It matters where the margin above would let a real fault through.
constexpr double overall_margin = 3;
constexpr double widest_full_margin = 0.01;

}  // namespace

double rounding_allowance(double epsilon) { return std::min(64 * epsilon, std::pow(epsilon, 2.0 / 3)); }

Allowance allowance_for(double epsilon, Allowance seen) {
  const double least = rounding_allowance(epsilon);
  const double generous = std::min(worst_margin * seen.overall, widest_full_margin);
  // The ceiling gives way only to rounding that was itself seen to reach it.
  const double ceiling = std::max(0.75 * widest_agreement, 2 * seen.overall);
  return {.worst = std::max(least, worst_margin * seen.worst),
          .overall = std::max({least, generous, std::min(overall_margin * seen.overall, ceiling)})};
}

double bias_floor(Dtype dtype) {
  switch (dtype) {
    case Dtype::bfloat16:
      return 2 * epsilon(dtype);
    case Dtype::float16:
      return 4 * epsilon(dtype);
    case Dtype::float32:
      return 4e-5;
    default:
      return 1e-6;
  }
}

double integral_floor(Dtype dtype) { return std::max(bias_floor(dtype), 4e-4); }

double dither_reach(Dtype dtype) {
  return std::max(4 * epsilon(dtype), epsilon(dtype) > epsilon(Dtype::float32) ? 0.02 : 1e-3);
}

}  // namespace gradgate
