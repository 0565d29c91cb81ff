// A quick look at a layer on other inputs, which says whether a full check is worth its cost.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contracts/agreement/shapes/example.h"
#include "harness/compare/observation.h"

namespace gradgate {

struct Glance {
  enum class Is { clean, suspect, refused };

  Is is = Is::clean;
  double error = 0;    ///< The relative disagreement with the measured slope.
  std::string reason;  ///< For a refusal.
};

/// Keeps one instance of each twin, whatever the inputs.
class Screen {
 public:
  explicit Screen(const Trial& trial);

  /// What ships, on the example's inputs.
  const Example& example() const { return example_; }
  /// The type whose slopes are measured, and the least error that counts there.
  Dtype precision() const { return precision_; }
  double threshold() const { return threshold_; }
  /// The same for what ships, beside its twin. Empty without one.
  std::optional<double> twin_threshold() const;

  /// Takes a disagreement that the layer has at the example's size for its noise.
  void allow(double error);

  /// The inputs that are not given keep the example's values. Throws Unsupported if inputs cannot be
  /// replaced.
  Glance look(const std::vector<OtherInput>& inputs);

 private:
  void build_twins();
  Glance glance(const std::vector<OtherInput>& inputs);
  void give(Rig& rig, const std::vector<OtherInput>& inputs) const;
  double slope_error(Rig& rig, const Forward& centre, const std::vector<Values>& upstream,
                     const Observation& seen);

  Trial trial_;
  std::optional<Rig> shipped_;
  Example example_;
  std::optional<Rig> wide_;
  std::optional<Rig> oracle_;
  std::vector<OtherInput> usual_;
  std::vector<std::string> ordered_;  ///< Inputs that are never moved.
  Dtype precision_ = Dtype::float64;
  double threshold_ = 0;
};

}  // namespace gradgate
