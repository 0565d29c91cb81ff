// The arguments and results of one evaluation of a subject.
#pragma once

#include <cstdint>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/subject/errors.h"
#include "harness/subject/slot.h"

namespace gradgate {

enum class Mode { train, eval };

inline std::string_view to_string(Mode mode) { return mode == Mode::train ? "train" : "eval"; }

/// How a tensor lies in memory. Its values are the same in each.
enum class Layout {
  contiguous,
  strided,    ///< Axes in reverse order in memory, with gaps that hold other numbers, and an offset.
  permuted,   ///< Dense, with axes in reverse order in memory.
  broadcast,  ///< One number with every stride 0. Only for upstream gradients whose values are all equal.
};

struct Pass {
  Mode mode = Mode::train;
  bool autograd = true;
  /// Seeds every generator for this forward and its backward. Draws are made in float32 and then widened, so
  /// that every precision and engine sees the same ones. The caller's generators are left as they were.
  std::uint64_t seed = 0;
  Layout inputs = Layout::contiguous;  ///< Applies to floating inputs.
  bool watch_inputs = false;           ///< Fill in Forward::overwritten.
  bool inspect = false;                ///< Fill in Forward::traits.
  bool count = false;                  ///< Fill in Forward::cost.
  bool trace_effects = false;          ///< Fill in Forward::dropped.
  /// Pass the very tensors that the last forward got, refilled with the inputs' present values.
  bool refill = false;

  // For a subject that has a tape.
  /// The last forward goes on waiting for its backward, which comes after this one's.
  bool keep_last = false;
  std::vector<std::size_t> without_gradient;  ///< Slots that ask for none in this pass.
  /// The first of these input slots is also passed in the place of the second.
  std::optional<std::array<std::size_t, 2>> passed_twice;
};

struct Output {
  std::string name;  ///< Such as "output", "output[1]" or "output.logits".
  Shape shape;
  Dtype dtype = Dtype::float32;
  bool claims_gradient = false;
  Values values;
};

/// What a forward was seen to use, as far as its adapter can see.
struct Traits {
  Dtype narrowest =
      Dtype::float64;              ///< Of all that it computed, which autocast makes narrower than its slots.
  Dtype granted = Dtype::float64;  ///< The narrowest that its caller knows of: autocast's, or an output's.
  bool tangent_rule = false;       ///< The user wrote a forward-mode rule.
  bool batching_rule = false;      ///< The user wrote a rule for mapping over a new axis.
  bool custom_operator = false;    ///< The user registered an operator.
  bool compiler_bypassed = false;  ///< It is meant to run compiled, and could not be.
  bool automatic_backward = false;            ///< The framework derives all of the backward.
  std::vector<std::string> detaches;          ///< Where it cuts a result off the tape, such as "model.py:12".
  std::vector<std::string> straight_through;  ///< Where it does so in a straight-through estimator.
};

/// What a forward took, in figures that are the same on every machine.
struct Cost {
  std::int64_t operators = 0;
  std::int64_t bytes = 0;  ///< Of the tensors that it made.
  bool compiles = false;   ///< Each new shape of the inputs is compiled.
};

/// An operator whose result reaches no output, no state and no backward.
struct DroppedWork {
  std::string operation;
  std::string place;                 ///< The line that called it, such as "model.py:12".
  std::string stage;                 ///< The submodule that it ran in.
  std::vector<std::string> tensors;  ///< The slots that it was computed from.
  bool by_wrapper = false;           ///< A submodule returned it, and its caller used only another part.
};

struct Forward {
  std::vector<Output> outputs;           ///< Every tensor returned, integer ones too.
  std::vector<std::string> overwritten;  ///< Inputs whose copy the layer changed.
  Traits traits;
  std::optional<Cost> cost;  ///< Empty if the adapter cannot count.
  std::vector<DroppedWork> dropped;
};

struct Backward {
  Layout upstream = Layout::contiguous;
  bool accumulate = false;  ///< Keep the gradients of the previous backward instead of clearing them first.
  /// Keep an eye on the tensors that a model would share with the layer's neighbours; see
  /// Subject::overwritten.
  bool watch = false;

  // For a subject that has a tape.
  bool retain = false;          ///< The forward may be differentiated again.
  bool change_outputs = false;  ///< First add to the outputs in place, as the next layer might.
};

/// A tensor that a layer shares with its neighbours in a model.
struct Shared {
  enum class As { upstream, input, returned_gradient };
  As as = As::upstream;
  std::string name;  ///< Of the output for an upstream gradient, and else of the slot.
};

}  // namespace gradgate
