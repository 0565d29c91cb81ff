// An optimiser in the situations of a real model: idle and late parameters, groups, other shapes and layouts.
#include <algorithm>
#include <cmath>
#include <utility>

#include "contracts/trajectory/checks.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

constexpr const char* coupled = "each parameter's steps depend on the gradients of the others";

/// By more than rounding, as when a weight is averaged with a copy of itself.
bool moves(const Trajectory& trajectory, const Weight& weight) {
  const StateEntry& last = *counterpart(trajectory.weights.rbegin()->second, {.owner = weight.name});
  return !std::ranges::equal(last.values, weight.values, [&](double now, double before) {
    return std::abs(now - before) <= 4 * epsilon(weight.dtype) * std::abs(before);
  });
}

/// Other values for the settings that groups commonly differ in.
GroupSettings other_settings(const GroupSettings& settings) {
  GroupSettings other;
  for (const char* name : {"lr", "weight_decay", "momentum", "betas", "eps"}) {
    if (!settings.contains(name)) continue;
    Values& values = other[name] = settings.at(name);
    for (double& value : values) value /= 2;
  }
  if (other.contains("weight_decay") && other["weight_decay"] == Values{0}) other["weight_decay"] = {0.125};
  return other;
}

class ContextCheck {
 public:
  explicit ContextCheck(UsualRun& usual) : usual_(usual), trial_(usual.trial), random_(usual.is_random()) {}

  Outcome run() {
    idle(/*frozen=*/false);
    idle(/*frozen=*/true);
    late(/*added=*/false);
    late(/*added=*/true);
    order();
    groups();
    vector_and_scalar();
    layout("with a transposed parameter", "with a matrix", {6, 4});
    layout("with a channels-last parameter", "with a 4-d parameter", {4, 3, 2, 2});
    return std::move(outcome_);
  }

 private:
  Weight extra(const Shape& shape = {3, 3}) const {
    return usual_.script().weight(usual_.script().weights().size(), shape);
  }

  /// Random draws go to other elements once the parameters are arranged differently.
  bool comparable(const std::string& situation) {
    if (random_) outcome_.skip(Reason::random, situation, "the steps depend on the seed");
    return !random_;
  }

  void idle(bool frozen) {
    const std::string situation =
        frozen ? "beside a frozen parameter" : "beside a parameter with no gradient";
    Script script = usual_.script();
    Weight weight = extra();
    weight.frozen = frozen;
    script.first_gradient[weight.name] = script.steps;
    script.weights().insert(script.weights().begin(), weight);
    const std::optional<Trajectory> run = expect_finite(outcome_, situation, script, trial_);
    if (!run) return;
    outcome_.verified = true;
    if (moves(*run, weight)) {
      outcome_.findings.push_back(
          {.tensor = weight.name,
           .kind = kinds::overwritten,
           .message = frozen ? "it is frozen, and the steps change it"
                             : "it has no gradient, and the steps change it",
           .hint = "skip a parameter without a gradient before anything is applied to it, weight decay too"});
      return;
    }
    // A mean over all parameters may count this one too. It would not bring another to a halt.
    const auto halts = [&](const Weight& other) {
      return !moves(*run, other) && moves(usual_.baseline.trajectory(), other);
    };
    const bool halted = std::ranges::any_of(usual_.script().weights(), halts);
    if (!halted && !comparable(situation)) return;
    const bool agrees = usual_.baseline.expect(
        outcome_, *run,
        {kinds::mismatch, situation,
         "look for lists of parameters, gradients and state that fall out of step, or a "
         "loop that ends at the first missing gradient"});
    if (agrees || halted || !is_coupled()) return;
    outcome_.findings.back().exemption = exemptions::coupled;
    outcome_.skip(Reason::unsupported, situation, coupled);
  }

  void late(bool added) {
    const std::string situation =
        phrase("when {} at step {}", added ? "a group is added" : "a first gradient comes", late_step + 1);
    Script script = usual_.script();
    const Weight weight = extra({6, 4});
    if (added) {
      script.added = Group{{weight}};
    } else {
      script.first_gradient[weight.name] = late_step;
      script.weights().push_back(weight);
    }
    const std::optional<Trajectory> run = expect_finite(outcome_, situation, script, trial_);
    if (!run || moves(*run, weight) || !moves(*run, script.weights().front())) return;
    outcome_.findings.push_back({.tensor = weight.name,
                                 .kind = kinds::not_updated,
                                 .message = situation + ", the parameter never moves",
                                 .hint = "the optimiser may list its parameters once, at the start"});
  }

  /// A global norm ties the parameters together, but treats them alike. State that they share does not.
  void order() {
    const std::string situation = "with the parameters in reverse order";
    if (!comparable(situation)) return;
    Script script = usual_.script();
    std::ranges::reverse(script.weights());
    if (const std::optional<Trajectory> run = expect_finite(outcome_, situation, script, trial_)) {
      usual_.baseline.expect(
          outcome_, *run,
          {kinds::mismatch, situation,
           "a count, a buffer or a local variable is carried from one parameter to the next"});
    }
  }

  /// Whether a parameter's path depends on its neighbours' gradients, as it does under a global norm.
  bool is_coupled() const {
    const std::vector<Weight>& weights = usual_.script().weights();
    for (const double factor : {16.0, 1 / 16.0}) {
      Script script = usual_.script();
      for (std::size_t i = 1; i < weights.size(); ++i) script.scale_of[weights[i].name] = factor;
      Trajectory run = play(script, trial_);
      for (auto& [step, seen] : run.weights) seen.resize(1);
      if (!identical(run, usual_.baseline.trajectory())) return true;
    }
    return false;
  }

  Script in_two_groups(const GroupSettings& first, const GroupSettings& second) const {
    Script script = usual_.script();
    const std::vector<Weight> weights = script.weights();
    script.setup.groups = {{{weights.front()}, first}, {{weights.begin() + 1, weights.end()}, second}};
    return script;
  }

  void groups() {
    const GroupSettings other = other_settings(usual_.settings);
    const std::string situation = "with two groups";
    const Script both = in_two_groups({}, other);
    // A constructor that sorts the parameters into groups of its own takes none from outside.
    if (!attempt(outcome_, situation, [&] { both.trainer->start(both.setup); })) return;
    const std::optional<Trajectory> together = expect_finite(outcome_, situation, both, trial_);
    if (!together) return;
    try_situation(outcome_, situation, [&] {
      for (const auto& [name, values] : other) {
        if ((name == "lr" || name == "weight_decay") && is_ignored(name, values)) return;
      }
      if (!comparable(situation)) return;
      if (is_coupled()) {
        return outcome_.skip(Reason::unsupported, "two groups against two optimisers", coupled);
      }
      for (const Group& group : both.setup.groups) {
        Script alone = both;
        alone.setup.groups = {group};
        const Complaint complaint{kinds::split, "two groups differ from two optimisers",
                                  "a setting or a count of one group is used for another"};
        if (!Baseline(alone, trial_).expect(outcome_, *together, complaint)) return;
      }
    });
  }

  /// Reports a setting that acts as an argument or in the first group, and does nothing in the second.
  bool is_ignored(const std::string& name, const Values& values) {
    const GroupSettings changed{{name, values}};
    const Trajectory plain = play(in_two_groups({}, {}), trial_);
    if (!identical(plain, play(in_two_groups({}, changed), trial_))) return false;
    Script everywhere = in_two_groups(changed, changed);
    if (values.size() == 1 && everywhere.trainer->takes(name))
      everywhere.setup.options[name] = phrase("{}", values.front());
    Trajectory run = play(everywhere, trial_);
    for (auto& [step, seen] : run.weights) seen.erase(seen.begin());
    if (!usual_.baseline.compare(run).difference || identical(plain, run)) return false;
    outcome_.findings.push_back({.tensor = usual_.script().weights().back().name,
                                 .kind = kinds::split,
                                 .message = phrase("the second group's own `{}` is ignored", name),
                                 .hint = "read the setting from the parameter's group, at every step"});
    return true;
  }

  void vector_and_scalar() {
    if (usual_.vector_error) {
      try_situation(outcome_, "with a 1-d parameter", [&] { throw LayerError(*usual_.vector_error); });
      return;
    }
    Script script = usual_.script();
    script.weights().push_back(extra({1}));
    if (!expect_finite(outcome_, "with a parameter of one element", script, trial_)) return;
    Script scalar = script;
    scalar.weights().back().shape = {};
    compare(script, scalar, "with a 0-d parameter in place of a vector of one element", kinds::shape, "");
  }

  void layout(const std::string& situation, const std::string& contiguous, const Shape& shape) {
    Script script = usual_.script();
    script.weights().push_back(extra(shape));
    if (!expect_finite(outcome_, contiguous, script, trial_)) return;
    Script permuted = script;
    permuted.weights().back().permuted = true;
    compare(script, permuted, situation, kinds::layout,
            "look for a write to a reshaped copy, or for code that takes the memory to be contiguous");
  }

  void compare(const Script& expected, const Script& actual, const std::string& situation, Kind kind,
               const std::string& hint) {
    const std::optional<Trajectory> run = expect_finite(outcome_, situation, actual, trial_);
    if (run && comparable(situation))
      Baseline(expected, trial_).expect(outcome_, *run, {kind, situation, hint});
  }

  UsualRun& usual_;
  const Trial& trial_;
  bool random_;
  Outcome outcome_;
};

}  // namespace

Outcome check_optimizer_context(UsualRun& usual) { return ContextCheck(usual).run(); }

}  // namespace gradgate
