// Recording what a rig computes, and deciding whether two records are the same within rounding.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/compare/error_model.h"
#include "harness/state/rig.h"

namespace gradgate {

enum class Quantity { output, gradient, buffer };

struct Reading {
  Quantity quantity = Quantity::output;
  std::string name;
  Shape shape;
  Dtype dtype = Dtype::float32;
  SnapshotPtr values;

  /// Such as "output[1]" or "the gradient of up.weight".
  std::string label() const;
};

using Observation = std::vector<Reading>;

/// Random upstream gradients; 0 where an output is masked.
std::vector<Values> random_upstream(const Forward& forward, Key key);

Observation outputs_of(const Forward& forward);
/// The gradients that the last backward left. A slot that got none is left out.
Observation gradients_of(Rig& rig);
/// The outputs and gradients of one forward and backward, and the buffers after them.
Observation observe(Rig& rig);

/// The level of the largest gradient, beside which the others may be only rounding.
double largest_gradient_level(const Observation& observation);

struct Difference {
  Quantity quantity = Quantity::output;
  std::string name;
  Shape shape;
  /// Such as "output[1] is 0.5 at [0, 2] instead of 0.25 (12 of 40 elements differ)".
  std::string description;
  std::optional<Shape> index;      ///< The worst element.
  double error = 0;                ///< Its absolute error.
  std::optional<double> relative;  ///< The same, against the size of the tensor.
};

struct Comparison {
  std::vector<Difference> differences;
  /// A reading that holds NaN where it was expected to, so those elements say nothing. Empty if none does.
  std::string unmeasured;
  double tolerance = 0;  ///< The largest relative difference of a whole tensor that was allowed.

  Dtype precision = Dtype::float64;  ///< The coarsest that was compared.

  bool same() const { return differences.empty(); }
};

/// Observations that differ from the expected one by rounding alone. Called at most once, and only if some
/// difference exceeds the allowance.
using RoundingSamples = std::function<std::vector<Observation>()>;

/// With e the error of an element over its expected magnitude, or over the tensor's level if that is more,
/// and r the same figure between `expected` and the rounding samples, a tensor agrees if
///
///     max e <= max(rounding_allowance, 16 max r)   and   rms e <= allowance_for(...).overall
///
/// NaN against a number is an infinite error. The samples must come from the side of `expected`, and never
/// from the side under test, which could otherwise measure its own excuse.
Comparison compare(const Observation& expected, const Observation& actual, const RoundingSamples& rounding);

/// Whether two records are the same within the allowance of their types, with no rounding measured.
inline bool same(const Observation& expected, const Observation& actual) {
  return compare(expected, actual, nullptr).same();
}

/// Whether two records are the same to the bit.
bool identical(const Observation& one, const Observation& other);

/// The largest root mean square error of a tensor, relative to its level. It is for a quick look, so small
/// gradients are judged beside the largest, and outputs are matched by their places.
double largest_gap(const Observation& expected, const Observation& actual);
/// Gives outputs the names that they have in `model`, since a reference may name its own in another way.
Observation named_like(const Observation& model, Observation observation);

/// Samples taken by repeating `look` with the rig nudged, by default in its own precision.
RoundingSamples nudged(Rig& rig, std::function<Observation()> look, double epsilon = 0);

/// What rounding to a type with this epsilon does to a float64 twin, without a look at the layer under test:
/// nudges, and for a reference its own run in the narrow type.
std::vector<Observation> reference_rounding(Rig& wide, double epsilon,
                                            const std::function<Observation(Rig&)>& look);

/// Whether the outputs depend on the seed.
bool draws(Rig& rig);
/// Whether two rigs at one point get different random numbers from one seed.
bool draw_differently(Rig& one, Rig& other);

/// That of the narrowest type that the rig computes in.
double epsilon_of(const Rig& rig);

}  // namespace gradgate
