// Deciding from a ladder whether backward is right.
#pragma once

#include <string>
#include <vector>

#include "harness/slopes/ladder.h"

namespace gradgate {

enum class Verdict {
  pass,
  inert,  ///< Nothing moves and backward says so. Nothing was verified.
  fail,
  inconclusive,
};

struct Judgement {
  Verdict verdict = Verdict::inconclusive;
  double error = 0;       ///< Relative to `size`.
  double uncertainty = 0;       ///< Relative to `size`.
  double size = 0;        ///< Of the measured slopes, or of the predicted ones where the outputs are flat.
  double resolution = 0;  ///< For a pass, the smallest relative error that would have shown.
  double step = 0;        ///< Where the measurement is best.
  bool flat = false;      ///< The outputs do not move, though backward says that they do.
  /// A pass whose error is real but within the slack. It may be one wrong element among many.
  bool unexplained = false;
  std::string why;            ///< For an inconclusive one, the cause and what to try.
  std::size_t direction = 0;  ///< Which of the projector's directions was judged.
  std::vector<Rung> ladder;
};

/// `predicted` must be finite.
Judgement judge(const Projector& projector, const Slopes& predicted, const std::vector<Measurement>& rungs);

/// The row under which the prediction is furthest from the measurement.
std::size_t worst_row(const Slopes& predicted, const Slopes& measured);

}  // namespace gradgate
