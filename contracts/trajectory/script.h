// A training run as plain data, and playing it on a trainer.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/subject/noise.h"
#include "harness/subject/trainer.h"

namespace gradgate {

/// When a late gradient first comes, a group is added, or a warm-up ends.
inline constexpr std::int64_t late_step = 3;

/// Every number of a run follows from this. A weight's values and gradients depend only on the key and its
/// name, so it meets the same ones in any company.
struct Script {
  Trainer* trainer = nullptr;
  Setup setup;
  Key key{0};
  std::int64_t steps = 12;
  double scale = 1;                                    ///< Of every gradient. Negative for a maximiser.
  std::map<std::string, double> scale_of;              ///< A further factor for some weights.
  std::map<std::string, std::int64_t> first_gradient;  ///< The weights that get none before this step.
  Range zero_gradients;                                ///< Steps at which all gradients are zero.
  bool steady = false;  ///< One bowl throughout. Otherwise it moves, and gradients rise and fall.
  bool warm_up = false;
  std::optional<Group> added;
  double nudge = 0;  ///< Moves each number of each bowl by about this fraction.
  std::uint64_t step_seed = 0;

  std::vector<Weight>& weights() { return setup.groups.front().weights; }
  const std::vector<Weight>& weights() const { return setup.groups.front().weights; }
  /// Named "parameter <number>".
  Weight weight(std::size_t number, const Shape& shape) const;
  Bowl bowl(const Weight& weight, std::int64_t step) const;
};

/// What a run did.
struct Trajectory {
  std::map<std::int64_t, State> weights;  ///< After so many steps.
  State state;                            ///< At the end, where it was asked for.
  std::optional<Script> script;           ///< If playing this gives it.
};

/// What a step threw, with the number of the step. What building the run throws is a plain LayerError.
struct StepError : LayerError {
  using LayerError::LayerError;
};

/// A script under way.
class Player {
 public:
  /// `evaluations` counts the steps. A run that will be loaded starts at a later `position`.
  Player(Script script, std::int64_t* evaluations, std::int64_t position = 0);

  void advance_to(std::int64_t position);
  std::int64_t position() const { return position_; }
  TrainingRun& run() { return *run_; }
  Trajectory& trajectory() { return trajectory_; }

 private:
  void take_step();

  Script script_;
  std::int64_t* evaluations_;
  std::int64_t position_;
  std::unique_ptr<TrainingRun> run_;
  std::vector<Weight> weights_;
  double rate_ = 0;
  Trajectory trajectory_;
};

/// Such as "parameter 0" or "`exp_avg` of parameter 0".
std::string name_of(const StateEntry& entry);
/// Null if `state` has no entry of the same name and owner.
const StateEntry* counterpart(const State& state, const StateEntry& entry);

}  // namespace gradgate
