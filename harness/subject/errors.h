// What can go wrong in a subject, as types. Each adapter turns its framework's wording into these.
#pragma once

#include <stdexcept>

namespace gradgate {

/// The layer's own code threw. This is the only kind that a check may catch and draw a conclusion from.
struct LayerError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The subject or engine cannot do this at all. The message says what would enable it, and becomes the reason
/// of a skipped result.
struct Unsupported : LayerError {
  using LayerError::LayerError;
};

/// The layer will not differentiate one of its inputs, as a loss will not its target.
struct Refusal : LayerError {
  using LayerError::LayerError;
};

/// The machine gave out, which says nothing of the layer. The result is an error,
/// and the process is replaced.
struct Breakdown : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct OutOfMemory : Breakdown {
  using Breakdown::Breakdown;
};

struct DeviceLost : Breakdown {
  using Breakdown::Breakdown;
};

}  // namespace gradgate
