// How far each rung of a ladder can be trusted, judged from the ladder alone.
#pragma once

#include <span>
#include <vector>

#include "harness/slopes/ladder.h"

namespace gradgate {

/// A measurement of the slopes, with its uncertainty.
struct Estimate {
  Slopes weighed;
  double size = 0;
  double uncertainty = 0;  ///< Absolute, in the units of `size`.
  std::size_t rung = 0;    ///< Where it was read. One past the last if each output chose its own.
};

/// A wrong backward keeps its error down the ladder, and a bad measurement wanders. So the uncertainty of a
/// rung is how much the outputs' changes drift between it and its neighbours.
class Uncertainty {
 public:
  Uncertainty(std::span<const Measurement> rungs, const Projector& projector);

  /// The noise of the outputs: what is left of the drift once curvature has gone,
  /// or rounding if that is more.
  double noise() const { return noise_; }
  double rounding() const { return rounding_; }
  /// An estimate from each rung that has neighbours on both sides.
  std::vector<Estimate> at_each_rung() const;
  /// Kinks and jumps spoil different outputs at different steps, so here each output is read at its best one.
  Estimate at_each_outputs_best() const;

 private:
  double floor(std::size_t rung, std::size_t output) const;
  /// The gap of an output that is the same on this rung and the next two, as at a kink; otherwise 0.
  double lasting_gap(std::size_t rung, std::size_t output, double noise) const;
  /// Given the drift below each rung and a floor for each, the uncertainty of a slope read there.
  Values uncertainties(const Values& drift, const Values& floors) const;

  std::span<const Measurement> rungs_;
  const Projector* projector_;
  std::vector<Values> drift_;  ///< Between each rung and the next, for each output.
  std::vector<bool> moved_;
  double noise_ = 0;
  double rounding_ = 0;
};

}  // namespace gradgate
