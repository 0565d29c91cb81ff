// What can go wrong in a subject, as types. Each adapter turns its framework's exceptions into these.
#pragma once

#include <stdexcept>
#include <string>

namespace gradgate {

/// Why something was thrown. An adapter tells this from the exception's type and frame.
enum class Raised {
  by_accident,
  /// By a `raise`, an `assert` or a check macro. Autograd refuses a change in place or a second backward so.
  on_purpose,
  unsupported,  ///< See Unsupported.
};

enum class Phase { other, forward, backward };

/// The layer's own code threw. This is the only kind that a check may catch and draw a conclusion from.
struct LayerError : std::runtime_error {
  explicit LayerError(const std::string& message, Raised raised = Raised::by_accident)
      : std::runtime_error(message), raised(raised) {}

  Raised raised;
  Phase phase = Phase::other;  ///< Set by the rig that ran the pass.
};

/// The subject or engine cannot do this at all. The message says what would enable it.
struct Unsupported : LayerError {
  explicit Unsupported(const std::string& message) : LayerError(message, Raised::unsupported) {}
};

/// The framework has no derivative for an operator's argument, as for the target of some losses.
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
  DeviceLost(const std::string& device, const std::string& cause)
      : Breakdown("the device " + device + " was lost: " + cause) {}
};

}  // namespace gradgate
