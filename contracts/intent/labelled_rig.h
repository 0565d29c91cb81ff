// A layer at a jittered point, with its axes named, ready to be held to what its author meant.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "contracts/intent/frame.h"
#include "contracts/support/contract.h"

namespace gradgate::intent {

/// An input that says something of each position: a mask, or the ids of segments.
struct PositionLabels {
  Frame frame;
  Values values;
};

class LabelledRig {
 public:
  /// Takes a settled rig to the first point. Throws std::invalid_argument if the axes do not fit.
  LabelledRig(Rig settled, bool autograd, bool judges_gradients);

  Rig rig;
  Axes axes;
  Pass pass;
  /// False where float64 has vouched for them: in a narrow type, one rounding can flip a kink.
  bool judges_gradients;
  double nudge_reach = 1;  ///< Of the rounding samples, in units of the precision's epsilon.

  /// The forward at the point.
  const Forward& whole() const { return whole_; }
  /// Goes on to a point nearby.
  void move_on();
  /// Returns false if the subject has no such variant.
  bool try_variant(std::string_view name);
  /// Another instance at the same point that has run nothing, with the variant `first` and then these.
  Rig twin(std::string_view first = {}) const;

  /// Throws std::invalid_argument, naming the `declaration` that needs it, if no input has this axis.
  Frame frame(const std::string& axis, std::string_view declaration) const;
  PositionLabels labels(const std::string& input, std::string_view declaration) const;
  /// Those of a floating output, an input or an input's gradient; unnamed for anything else.
  AxisNames axes_of(const Reading& reading) const;
  /// The elements that are not at a declared padding's positions.
  Flags real(const Reading& reading) const;

  /// Random, and 0 for padded outputs.
  std::vector<Values> upstream() const;
  /// The floating outputs and, given an upstream, the gradients and buffers, made ready for `compare`.
  Observation look(const Pass& run, std::span<const Values> upstream = {});
  /// Sets what is padded to 0, and allows each reading the rounding of the layer's precision.
  Observation prepared(Observation observation) const;
  /// Repeats a look under nudges, the first time that it is asked to.
  RoundingSamples rounding(const Pass& run, std::span<const Values> upstream);
  /// As expect_same, with the resolution put under the precision that ran.
  Comparison expect(Outcome& outcome, const Observation& expected, const Observation& actual,
                    const RoundingSamples& rounding) const;
  /// Whether any of so many other seeds changes a look.
  bool is_random(int seeds, std::span<const Values> upstream = {});
  /// The pass under another seed, or for 0 under its own.
  Pass reseeded(int which) const;

 private:
  /// No finer than float32, which a float64 layer may use inside, and below which a fault does no harm.
  Dtype floor() const { return coarser(rig.precision(), Dtype::float32); }

  Forward whole_;
  std::optional<PositionLabels> mask_;
  std::vector<std::string_view> variants_;
  std::uint64_t points_ = 0;
};

struct PassOptions {
  bool autograd = true;
  bool keeps_dropout = false;  ///< Else it drops nothing, where the subject can see to that.
};

/// Runs `check` in float64 where the layer has it, and as it ships. There a difference must repeat nearby.
Outcome in_each_precision(const Trial& trial, const std::function<Outcome(LabelledRig&)>& check,
                          PassOptions options = {});

}  // namespace gradgate::intent
