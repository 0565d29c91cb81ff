// A quick look at a layer on other inputs, which says whether a full check is worth its cost.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contracts/agreement/inputs/example.h"
#include "contracts/support/contract.h"
#include "harness/search/search.h"

namespace gradgate {

/// Those that are left out keep the example's values.
using Inputs = std::vector<OtherInput>;

/// The Sighting::failure of a point whose slopes agree.
inline constexpr const char* twin_differs = "twin";

struct ScreenResult {
  Sighting sighting;
  double error = 0;  ///< The relative disagreement with the measured slope.
  std::optional<LayerError> thrown;
  std::optional<Finding> not_finite;  ///< A gradient, of outputs that are finite.
  std::optional<Cost> cost;
  Observation observed;  ///< The outputs and gradients of the widest twin.
};

/// Keeps one instance of each twin, whatever the inputs.
class Screen {
 public:
  /// With `jitters` the weights move off the zeros and ones that they were built with.
  Screen(const Trial& trial, bool jitters);

  /// What ships, on the example's inputs.
  const ExampleTensors& example() const { return example_; }
  Rig& shipped() { return *shipped_; }
  /// The layer's own float64 build on the host, and its reference. Null if there is none.
  Rig* wide() { return wide_ ? &*wide_ : nullptr; }
  Rig* oracle() { return oracle_ ? &*oracle_ : nullptr; }

  /// The least error that counts in a slope, and between what ships and a twin.
  double threshold() const { return threshold_; }
  double twin_threshold() const { return twin_threshold_; }
  /// Records the resolutions that these stand for.
  void resolve(Outcome& outcome) const;

  /// Looks at the example itself. If that is suspect and the trial is not vouched for, says whose fault it is
  /// likely to be. Otherwise takes what it shows for the layer's noise.
  std::optional<Blocked> calibrate(ScreenResult& example);

  /// Throws Unsupported if an input cannot take its shape.
  void give(Rig& rig, const Inputs& inputs) const;
  /// The slope along one direction in the widest twin, and then each other twin beside that one. The host
  /// comes first, so that it refuses what would end a device's context.
  ScreenResult look(const Inputs& inputs, bool counts = false);

 private:
  Rig& lead() { return wide_ ? *wide_ : *shipped_; }
  void build_twins();
  void measure(const Inputs& inputs, bool counts, ScreenResult& found);
  double slope_error(Rig& rig, const Forward& centre, const std::vector<Values>& upstream,
                     const Observation& seen);

  Trial trial_;
  bool jitters_;
  std::optional<Rig> shipped_;
  ExampleTensors example_;
  std::optional<Rig> wide_;
  std::optional<Rig> oracle_;
  Inputs usual_;
  std::vector<std::string> ordered_;  ///< Inputs that are never moved.
  Dtype precision_ = Dtype::float64;
  double threshold_ = 0;
  double twin_threshold_ = 0;
  double twin_gap_ = 0;  ///< The largest at the last look.
  bool drifts_ = false;  ///< Some look's forward has changed a tensor.
};

/// What stands behind a suspect: its throw, its gradient that is not finite, or else the failures of the
/// contract gradient or parity in full. Each failure's message starts with `situation`.
Outcome confirm(const Trial& trial, const Inputs& inputs, const ScreenResult& suspect,
                const std::string& situation);

}  // namespace gradgate
