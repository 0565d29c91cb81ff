// The checks of this folder, and what they share.
#pragma once

#include <functional>
#include <string>

#include "contracts/trajectory/baseline.h"

namespace gradgate {

/// For a kernel's tails: one element, and sizes that are a multiple of no vector or work group.
inline const std::vector<Shape> awkward_shapes{{1}, {257}, {33, 67}, {5, 3, 3, 3}};

/// An optimiser under one choice of options, with the plainest run that it accepts.
struct UsualRun {
  const Trial& trial;
  Baseline baseline;
  GroupSettings settings;
  /// Where a vector is among the parameters, if the optimiser takes only matrices because of a crash.
  std::optional<LayerError> vector_error;

  const Script& script() const { return baseline.script(); }
  /// Whether the trajectory moves with the seed, so that it also moves with the order of the draws.
  bool is_random() const;
};

/// Runs a situation that gradgate chose. A throw is a failure, unless it is a deliberate refusal. Returns
/// whether it ran.
bool try_situation(Outcome& outcome, const std::string& situation, const std::function<void()>& run);

/// Plays a script in which every weight must stay finite. Returns the trajectory if they do.
std::optional<Trajectory> expect_finite(Outcome& outcome, const std::string& situation, const Script& script,
                                        const Trial& trial, const std::string& hint = "");

Outcome check_optimizer_context(UsualRun& usual);
Outcome check_optimizer_parity(UsualRun& usual);
Outcome check_optimizer_resume(UsualRun& usual);
Outcome check_loop_resume(Trainer& loop, const Trial& trial);
/// Whether the values of an option lead to different trajectories.
Outcome check_option_acts(const UsualRun& usual, const detail::Option& option);

}  // namespace gradgate
