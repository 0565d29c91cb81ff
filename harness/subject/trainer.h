// A subject that trains: an optimiser, or a whole training loop. Its adapter only takes steps, saves, loads
// and shows its state. The checks are in contracts/trajectory.
#pragma once

#include <gradgate/result.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "harness/subject/case.h"
#include "harness/subject/errors.h"

namespace gradgate {

/// A parameter that gradgate hands to an optimiser.
struct Weight {
  std::string name;
  Shape shape;
  Values values;
  Dtype dtype = Dtype::float32;
  bool permuted = false;  ///< Axis 1 is innermost in memory: a transposed matrix, or channels-last.
  bool frozen = false;
};

/// The numeric settings of a group, by PyTorch's names: {"lr", {0.01}}, {"betas", {0.9, 0.999}}.
using GroupSettings = std::map<std::string, Values>;

struct Group {
  std::vector<Weight> weights;
  GroupSettings settings;  ///< Those that differ from the optimiser's own.
};

/// How to build one run. A loop brings its own parameters, and reads only the seed.
struct Setup {
  std::vector<Group> groups;
  Parameters options;        ///< Arguments of the constructor, in place of the case's.
  bool reference = false;    ///< Build the declared reference instead.
  bool sparse = false;       ///< Gradients come as sparse tensors.
  bool with_graph = false;   ///< Gradients can be differentiated again, as a second-order method needs.
  bool watch_draws = false;  ///< See TrainingRun::has_drawn.
  std::uint64_t seed = 0;
};

/// One weight's share of the loss, sum(curvature * (weight - centre)^2) / 2. It is a function and not a
/// gradient, because a line search evaluates it at other points. Empty for a weight that gets no gradient.
struct Bowl {
  Values curvature;
  Values centre;

  Values slope_at(Values point) const {
    for (std::size_t i = 0; i < point.size(); ++i) point[i] = curvature[i] * (point[i] - centre[i]);
    return point;
  }
  double height_at(const Values& point) const {
    double sum = 0;
    for (std::size_t i = 0; i < point.size(); ++i)
      sum += curvature[i] * (point[i] - centre[i]) * (point[i] - centre[i]) / 2;
    return sum;
  }
};

struct Step {
  std::int64_t index = 0;
  std::uint64_t seed = 0;   ///< For the global generators.
  std::vector<Bowl> bowls;  ///< One for each weight, in the order in which they were handed over.
};

/// A tensor or a number that a run holds.
struct StateEntry {
  std::string name;   ///< Such as "exp_avg". Empty for a weight itself.
  std::string owner;  ///< Such as "parameter 0" or "scheduler".
  std::string type;   ///< In the framework's words, such as "bfloat16" or "int".
  Shape shape;
  Values values;
  Dtype dtype = Dtype::float64;
  bool saved = true;        ///< False for an attribute that was found beside the checkpoint.
  bool registered = false;  ///< It is a parameter or a buffer of a module.
};
using State = std::vector<StateEntry>;

/// One optimiser with its weights, or one build of a loop. What it throws is a LayerError.
class TrainingRun {
 public:
  virtual ~TrainingRun() = default;

  virtual void step(const Step& step) = 0;
  /// What the training is for: an optimiser's weights in order, or every tensor that a loop's parts save.
  virtual State weights() = 0;
  /// All that can be seen of what it carries from step to step.
  virtual State state() { return {}; }

  /// With Setup::watch_draws: whether a step drew random numbers, also from a generator that it seeds itself.
  virtual bool has_drawn() { return false; }

  /// An optimiser's checkpoint leaves out the weights.
  virtual std::string save() { throw Unsupported("the optimiser cannot be saved"); }
  virtual void load(const std::string& /*checkpoint*/) {
    throw Unsupported("the optimiser cannot be loaded");
  }

  /// Those of the first group.
  virtual GroupSettings settings() { return {}; }
  /// Sets every group's learning rate, as a scheduler does.
  virtual void set_rate(double /*rate*/) { throw Unsupported("the learning rate cannot be changed"); }
  virtual void add_group(const Group& /*group*/) { throw Unsupported("the optimiser has no groups"); }
};

/// A case builds this in place of a layer. As a layer it is empty, and the runner gives it no layer's
/// contract.
class Trainer : public Subject {
 public:
  /// The run may outlive the trainer.
  virtual std::unique_ptr<TrainingRun> start(const Setup& setup) = 0;
  virtual bool is_loop() { return false; }
  /// A kernel updates one parameter at a time, and its adapter holds the state and counts the steps. So it
  /// has no checkpoint and no neighbours to get wrong.
  virtual bool is_kernel() { return false; }
  virtual bool guards_memory() { return false; }
  /// If it does: takes a first step over guarded memory, and returns what went wrong.
  virtual std::vector<Finding> audit_step(const Setup& /*setup*/, const Step& /*step*/) { return {}; }
  /// Values to try for the constructor's keywords, where the case names none. The first is the case's own.
  virtual std::vector<detail::Option> guessed_options() { return {}; }
  /// Whether the constructor has an argument of this name.
  virtual bool takes(const std::string& /*option*/) { return false; }

  std::vector<Slot> slots() final { return {}; }
  void read(std::size_t, std::int64_t, std::span<double>) final {}
  void write(std::size_t, std::int64_t, std::span<const double>, Route) final {}
  Forward forward(const Pass&) final { return {}; }
  void backward(std::span<const Values>, const Backward&) final {}
  bool has_gradient(std::size_t) final { return false; }
  void read_gradient(std::size_t, std::int64_t, std::span<double>) final {}
  void flush_caches() final {}
  void hold_constant(std::size_t) final {}
  std::optional<Mode> mode() final { return std::nullopt; }
};

}  // namespace gradgate
