// Memory between guard pages for the tensors that gradgate lends a plugin, and what the plugin does outside
// them.
#pragma once

#include <gradgate/result.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "adapters/c/tensor.h"

namespace gradgate::c {

class Fences {
 public:
  virtual ~Fences() = default;
  /// Memory for a dense tensor, which lasts until the run returns.
  virtual std::byte* place(const std::string& name, const TensorCopy& tensor) = 0;
  /// Blames a callback for what has happened since the last call.
  virtual void blame(const char* callback) = 0;
};

/// How many results of each callback are NaN.
struct Nans {
  std::int64_t forward = 0;
  std::int64_t backward = 0;
  std::int64_t update = 0;
};

/// Makes a forward and a backward, or an optimiser's step.
using FencedRun = std::function<Nans(Fences&)>;

/// Calls `run` with each tensor's start against a guard page, and then in a child process with its end
/// against one. If that cannot be done, with NaN after each tensor in turn.
std::vector<Finding> audit_fences(const FencedRun& run);

}  // namespace gradgate::c
