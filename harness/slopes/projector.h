// Measuring how a rig's outputs move away from one point.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "harness/state/rig.h"

namespace gradgate {

/// One slope for each row of weights.
using Slopes = std::vector<double>;

/// The root mean square of the difference; infinite if either holds NaN.
double distance(const Slopes& left, const Slopes& right);

struct ProjectorOptions {
  /// Measure each output in units of its own response, so that a large one cannot hide a small one. This
  /// magnifies an output that is nothing but rounding.
  bool balance = true;
  /// Measure outputs that claim no gradient too. They are measured anyway when none claims one.
  bool every_output = false;
  /// Choose units as for a type with this epsilon, if that is coarser than the rig's.
  double units_for = 0;
};

/// Lays the measured outputs end to end, and weights them by a few random rows. Weighted so, a slope of the
/// outputs can be compared with what one backward predicts.
class Projector {
 public:
  /// `centre` is the forward at the rig's present point, where the rig must stay.
  Projector(Rig& rig, const Forward& centre, Key key, ProjectorOptions options = {});

  Rig& rig() const { return *rig_; }
  /// Outputs that are ordinary numbers.
  std::int64_t measured() const { return measured_; }
  bool all_ordinary() const { return measured_ == std::ssize(centre_); }
  /// What is not measured, such as "output[1] (claims no gradient)".
  const std::vector<std::string>& left_out() const { return left_out_; }
  /// The coarsest of the slots that move, and of what the layer computes from them.
  Dtype precision() const { return precision_; }
  double epsilon() const { return epsilon_; }
  /// The rounding error of each output, in its units.
  const Values& rounding() const { return rounding_; }

  /// One row and one direction can be unlucky. The weightings of a single output are multiples of each other,
  /// so it gets more directions instead.
  bool is_single() const { return centre_.size() == 1; }
  std::size_t rows() const { return weights_.size(); }
  std::size_t directions() const { return is_single() ? 4 : 2; }
  Key direction_key(std::size_t number) const { return key_.fork("direction").fork(number); }

  /// The upstream gradients that stand for a row, times gain().
  std::vector<Values> upstream(std::size_t row) const;
  /// Keeps upstream gradients near 1, whatever the units.
  double gain() const { return gain_; }

  /// The one-sided slope of every output; NaN where the step leaves the layer's domain.
  Values slopes(const Direction& direction, double step) const;
  /// How far each output of a forward lies from the centre, in its units.
  Values offsets(const Forward& forward) const;
  /// The same for changes of the outputs, one entry for each.
  Values in_units(std::span<const Values> changes) const;
  Slopes weigh(std::span<const double> slopes) const;
  const Values& weights(std::size_t row) const { return weights_[row]; }

 private:
  struct Stretch {
    std::size_t output = 0;
    Range range;
  };

  void choose_outputs(const Forward& centre, bool every_output);
  void choose_units(ProjectorOptions options);

  Rig* rig_;
  Key key_;
  std::size_t output_count_;
  std::vector<Stretch> stretches_;
  std::vector<std::string> left_out_;
  Values centre_;
  Values per_unit_;  ///< The inverse of each output's unit; 0 for one that is left out.
  Values rounding_;
  std::vector<Values> weights_;
  std::int64_t measured_ = 0;
  Dtype precision_ = Dtype::float64;
  double epsilon_ = 0;
  double gain_ = 1;
};

}  // namespace gradgate
