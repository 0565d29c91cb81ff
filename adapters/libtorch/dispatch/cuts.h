// Finds where a forward takes values off the tape, and holds those values constant in later forwards.
//
// Backward treats a cut value as a constant. So once the forward does too, its slopes are what backward
// gives. A cut is a detach, an item(), a data(), or any use of a tensor while autograd is off.
#pragma once

#include <gradgate/detail/description.h>

#include <memory>
#include <string_view>
#include <vector>

#include "adapters/libtorch/dispatch/interception.h"
#include "adapters/libtorch/dispatch/places.h"
#include "harness/subject/pass.h"

namespace gradgate::libtorch {

struct TapeCut {
  at::Tensor value;  ///< Undefined if it was not recorded, or may not be held.
  CallStack stack;   ///< Empty unless the forward was inspected.
  bool in_estimator = false;
  bool without_autograd = false;  ///< Under a NoGradGuard, or in the forward of a custom Function.
};

/// Watches one forward. It numbers the cuts alike in every forward that takes the same path.
struct CutObserver : Observer {
  virtual void finish(const detail::NamedTensors& /*outputs*/) {}
};

/// The cuts of one subject.
class Cuts {
 public:
  /// If the variant is one of those about cuts, it holds for the next forward. Returns whether it is.
  bool prepare(std::string_view variant);
  /// Null if the next forward needs none. It shows each operator to `inner` too.
  std::unique_ptr<CutObserver> observer(const torch::nn::Module& module, bool inspect, Observer* inner);
  /// Call it when a forward has ended, however it did.
  void end_forward() { next_ = Task::none; }
  /// Adds what an inspected forward has shown. With a declared surrogate, every cut counts as an estimator.
  void describe(Traits& traits, bool surrogate) const;

  struct Found {
    std::vector<TapeCut> cuts;
    bool has_custom_function = false;
    /// Backward may differ from the slopes for a reason that holding the cuts does not remove.
    bool unexplained = false;
  };

 private:
  enum class Task { none, record, hold_estimators, hold_every_cut };
  Task next_ = Task::none;
  Found inspected_;
  Found recorded_;
};

}  // namespace gradgate::libtorch
