// Deciding from a ladder whether backward is right.
#pragma once

#include <string>
#include <vector>

#include "harness/slopes/ladder.h"
#include "harness/slopes/point.h"
#include "harness/verdict/obstacle.h"

namespace gradgate {

enum class Verdict {
  pass,
  inert,  ///< Nothing moves and backward says so. Nothing was verified.
  fail,
  inconclusive,
};

struct Judgement {
  Verdict verdict = Verdict::inconclusive;
  double error = 0;        ///< Relative to `size`.
  double uncertainty = 0;  ///< Relative to `size`.
  double size = 0;         ///< Of the measured slopes, or of the predicted ones where the outputs are flat.
  double resolution = 0;   ///< For a pass, the smallest relative error that would have shown.
  double step = 0;         ///< Where the measurement is best.
  bool flat = false;       ///< The outputs do not move, though backward says that they do.
  /// A pass whose error is real but within the slack. It may be one wrong element among many.
  bool unexplained = false;
  Obstacle obstacle = Obstacle::not_finite;  ///< For an inconclusive one.
  std::size_t direction = 0;                 ///< Which of the projector's directions was judged.
  std::vector<Rung> ladder;
};

/// With p the predicted slopes, m the measured ones at the steadiest rung, error = |p - m| / |m|, and u that
/// rung's relative uncertainty, a tensor passes if
///
///     error <= max(margin * u, slack, close_agreement)   and   max(error, u) < coarsest
///
/// and fails if error > margin * u. It also passes if two neighbouring rungs agree with p to within
/// `coarsest`, or p lies inside a bracket that lasts down the ladder. `predicted` must be finite.
Judgement judge(const Projector& projector, const Slopes& predicted, const std::vector<Measurement>& rungs);

/// Measures a ladder, and judges it, for a tensor that has already been found wrong on a whole one. Where
/// forwards are costly, a steady error on its narrow rungs is enough.
Judgement judge_again(const Point& point, const Direction& direction, const Slopes& predicted);

/// The row under which the prediction is furthest from the measurement.
std::size_t worst_row(const Slopes& predicted, const Slopes& measured);

}  // namespace gradgate
