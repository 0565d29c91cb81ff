// The constants of the gradient check. None is a tolerance to tune: uncertainty is measured on the ladder.
#pragma once

#include <cmath>

namespace gradgate {

/// A smaller relative error never fails a whole tensor (solver tolerances, short constants).
/// It widens the resolution instead.
inline constexpr double slack = 1e-5;
/// A measurement less certain than this decides nothing.
inline constexpr double coarsest = 2e-2;
/// An error must exceed the measurement's own uncertainty this many times.
inline constexpr double margin = 6;
/// A random projection can show an error this many times smaller than it is. For one wrong element four
/// factors compound: a short random component (2), an element smaller than its neighbours (1.5), light
/// weights on its outputs (1.5), and wide units for them (3.5).
inline constexpr double projection_loss = 20;
/// The top of the ladder, relative to each element's scale, and the ratio of each step to the last.
inline constexpr double widest_step = 0.25;

/// Agreement this close cannot be chance: 1e-8 in float64, growing as the root of a coarser type's epsilon.
inline double exact_agreement(double epsilon) { return 1e-8 * std::sqrt(epsilon / 0x1p-52); }
/// No disagreement this small is held against a backward.
inline double close_agreement(double epsilon) { return 10 * exact_agreement(epsilon); }
/// The least relative error that would have shown,
/// where `seen` is the larger of the error and the uncertainty.
inline double resolution_of(double seen, double epsilon) {
  return std::fmax(projection_loss * seen, close_agreement(epsilon));
}
/// The step at which a smooth, well-scaled layer is measured best.
inline double likely_step(double epsilon) { return std::pow(epsilon, 0.375); }
inline bool is_float64(double epsilon) { return epsilon < 1e-10; }
inline bool is_16_bit(double epsilon) { return epsilon > 1e-5; }

}  // namespace gradgate
