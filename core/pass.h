// The arguments and results of one evaluation of a subject.
#pragma once

#include <cstdint>

#include <string>
#include <string_view>
#include <vector>

#include "core/errors.h"
#include "core/slot.h"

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
};

struct Output {
  std::string name;  ///< Such as "output", "output[1]" or "output.logits".
  Shape shape;
  Dtype dtype = Dtype::float32;
  bool claims_gradient = false;
  Values values;
};

struct Forward {
  std::vector<Output> outputs;           ///< Every tensor returned, integer ones too.
  std::vector<std::string> overwritten;  ///< Inputs whose copy the layer changed.
};

struct Backward {
  Layout upstream = Layout::contiguous;
  bool accumulate = false;  ///< Keep the gradients of the previous backward instead of clearing them first.
};

}  // namespace gradgate
