#include "contracts/trajectory/trajectory.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <utility>

#include "contracts/trajectory/checks.h"
#include "harness/base/phrase.h"

namespace gradgate {
namespace {

/// The first of these that the optimiser takes: matrices and a vector, the same with gradients that have a
/// graph, matrices alone, or sparse gradients. Two weights have one shape, so that state that is kept by
/// shape shows. Throws what the first one threw.
UsualRun usual_run(Trainer& trainer, const Trial& trial, const Parameters& options) {
  struct Offer {
    bool only_matrices = false;
    Setup setup;
  };
  std::optional<LayerError> first;
  std::exception_ptr thrown;
  for (const Offer& offer : {Offer{}, Offer{.setup = {.with_graph = true}}, Offer{.only_matrices = true},
                             Offer{.setup = {.sparse = true}}}) {
    if (offer.setup.sparse && first->raised != Raised::on_purpose) break;
    Script script{.trainer = &trainer, .setup = offer.setup, .key = trial.key()};
    script.setup.groups = {{}};
    script.setup.options = options;
    script.setup.seed = trial.seed;
    for (const Shape& shape : {Shape{6, 4}, offer.only_matrices ? Shape{3, 5} : Shape{5}, Shape{6, 4}})
      script.weights().push_back(script.weight(script.weights().size(), shape));
    try {
      GroupSettings settings = trainer.start(script.setup)->settings();
      if (settings.contains("maximize") && settings.at("maximize") != Values{0}) script.scale = -1;
      return {trial, Baseline(std::move(script), trial), std::move(settings),
              offer.only_matrices ? first : std::nullopt};
    } catch (const LayerError& error) {
      if (first) continue;
      first = error;
      thrown = std::current_exception();
    }
  }
  std::rethrow_exception(thrown);
}

Outcome check_finite_steps(UsualRun& usual) {
  Outcome outcome{.verified = true};
  const auto with = [&](const std::string& situation, const std::string& hint, const auto& change) {
    Script script = usual.script();
    change(script);
    expect_finite(outcome, situation, script, usual.trial, hint);
  };
  const std::string no_epsilon = "look for a division by a norm or a moment that has no epsilon";
  with("when the first gradients are zero", no_epsilon,
       [](Script& script) { script.zero_gradients = {0, late_step}; });
  with("when later gradients are zero", no_epsilon,
       [](Script& script) { script.zero_gradients = {late_step, 2 * late_step}; });
  with("when a parameter starts at zero", no_epsilon,
       [](Script& script) { std::ranges::fill(script.weights()[1].values, 0); });
  with("in a warm-up from a rate of 0", "look for a division by the learning rate, or by a sum of rates",
       [](Script& script) { script.warm_up = true; });
  return outcome;
}

Outcome check_descent(UsualRun& usual) {
  Script script = usual.script();
  script.steady = true;
  script.steps = 60;
  Outcome outcome;
  const std::optional<Trajectory> run = expect_finite(outcome, "on a quadratic bowl", script, usual.trial);
  const auto height = [&](std::int64_t step) {
    double sum = 0;
    for (std::size_t w = 0; w < script.weights().size(); ++w)
      sum += std::abs(script.bowl(script.weights()[w], 0).height_at(run->weights.at(step).at(w).values));
    return sum;
  };
  if (run && !(height(script.steps) < height(0))) {
    outcome.findings.push_back(
        {.message = phrase("{} steps on a quadratic bowl take the loss from {:.6g} to {:.6g}", script.steps,
                           height(0), height(script.steps)),
         .hint = "check the sign of the update, and that the learning rate suits gradients of about 1"});
  }
  for (Finding& finding : outcome.findings) {
    finding.kind = kinds::no_descent;
    finding.exemption = exemptions::on_bowl;
  }
  outcome.verified = outcome.not_tried.empty();
  return outcome;
}

Outcome check_step_memory(UsualRun& usual) {
  Outcome outcome;
  for (const Shape& shape : awkward_shapes) {
    Script script = usual.script();
    script.weights() = {script.weight(0, shape)};
    const Step step{.bowls = {script.bowl(script.weights().front(), 0)}};
    attempt(outcome, "with a parameter of shape " + to_string(shape), [&] {
      for (Finding& finding : script.trainer->audit_step(script.setup, step)) {
        if (kinds::unsearched == finding.kind) {
          outcome.absorb({.not_tried = {{Reason::budget, "some accesses", finding.message}}});
        } else {
          outcome.absorb({.findings = {std::move(finding)}});
        }
      }
      outcome.verified = true;
    });
    if (outcome.failed()) break;
  }
  return outcome;
}

bool holds_its_state(Trainer& trainer) { return !trainer.is_kernel(); }

struct OptimizerContract {
  std::string_view name;
  Outcome (*check)(UsualRun&);
  bool (*applies)(Trainer&) = [](Trainer&) { return true; };
};

constexpr auto optimizer_contracts = std::to_array<OptimizerContract>(
    {{"finite", check_finite_steps},
     {"serialize", check_optimizer_resume, holds_its_state},
     {"parity", check_optimizer_parity},
     {"context", check_optimizer_context, holds_its_state},
     {"training", check_descent},
     {"memory", check_step_memory, [](Trainer& trainer) { return trainer.guards_memory(); }}});
constexpr std::string_view options_contract = "options";

/// Gives `check` the usual run. Ordinary steps that throw or overflow are the fault of `finite` alone.
Outcome on_usual_run(Trainer& trainer, const Trial& trial, const Parameters& options, bool reports,
                     const std::function<Outcome(UsualRun&)>& check) {
  std::optional<UsualRun> usual;
  std::optional<Finding> fault;
  try {
    usual.emplace(usual_run(trainer, trial, options));
    fault = first_not_finite(usual->baseline.trajectory());
  } catch (const StepError& error) {
    if (error.raised == Raised::unsupported) throw;
    fault = {.kind = kinds::throws, .message = error.what()};
  }
  if (!fault) return check(*usual);
  if (!reports) return {.blocked = Blocked{Owner::finite, "ordinary steps throw or are not finite"}};
  fault->message = "with ordinary gradients, " + fault->message;
  return {.findings = {std::move(*fault)}};
}

Outcome check_every_contract(UsualRun& usual) {
  Outcome outcome;
  for (const OptimizerContract& contract : optimizer_contracts) {
    if (contract.applies(*usual.script().trainer)) outcome.absorb(contract.check(usual));
  }
  return outcome;
}

/// One value of an option. What the case's own options show too is left to the contract that reports it.
Outcome check_value(UsualRun& usual, const std::string& name, const std::string& value,
                    std::optional<Outcome>& as_built) {
  const std::string situation = phrase("with {}={}", name, value);
  Outcome outcome;
  if (usual.trial.declared.guess_options) {
    Script script = usual.script();
    script.setup.options = {{name, value}};
    expect_finite(outcome, situation, script, usual.trial);
    return outcome;
  }
  try {
    outcome = on_usual_run(*usual.script().trainer, usual.trial, {{name, value}}, /*reports=*/true,
                           check_every_contract);
  } catch (const LayerError& error) {
    enter_throw(outcome, {error, Chooser::user, situation});
    return outcome;
  }
  if ((!outcome.findings.empty() || !outcome.not_tried.empty()) && !as_built)
    as_built = check_every_contract(usual);
  std::erase_if(outcome.findings, [&](const Finding& finding) {
    return as_built && std::ranges::any_of(as_built->findings, [&](const Finding& known) {
             return known.kind == finding.kind && known.message == finding.message;
           });
  });
  std::erase_if(outcome.not_tried, [&](const NotTried& gap) {
    return std::ranges::count(as_built->not_tried, gap.what, &NotTried::what) > 0;
  });
  for (Finding& finding : outcome.findings) finding.message = situation + ", " + finding.message;
  for (NotTried& gap : outcome.not_tried) gap.what = situation + ", " + gap.what;
  return outcome;
}

Outcome check_options(UsualRun& usual) {
  Outcome outcome{.vacuous = "the case names no options"};
  std::optional<Outcome> as_built;
  Trainer& trainer = *usual.script().trainer;
  for (const detail::Option& option :
       usual.trial.declared.guess_options ? trainer.guessed_options() : trainer.declarations().options) {
    Outcome own;
    for (const std::string& value : option.values)
      own.absorb(check_value(usual, option.name, value, as_built));
    if (!own.failed() && own.error.empty()) own.absorb(check_option_acts(usual, option));
    outcome.absorb(std::move(own));
  }
  return outcome;
}

Outcome check_optimizer(std::string_view contract, Trainer& trainer, const Trial& trial) {
  if (contract == options_contract) {
    Trial guessing = trial;
    guessing.declared.guess_options = trainer.declarations().options.empty();
    return on_usual_run(trainer, guessing, {}, /*reports=*/false, check_options);
  }
  const auto found = std::ranges::find(optimizer_contracts, contract, &OptimizerContract::name);
  if (found == optimizer_contracts.end() || !found->applies(trainer))
    return {.vacuous = "it does not apply to this optimiser"};
  return on_usual_run(trainer, trial, {}, contract == to_string(Owner::finite), found->check);
}

}  // namespace

bool UsualRun::is_random() const {
  Script reseeded = script();
  ++reseeded.step_seed;
  ++reseeded.setup.seed;
  reseeded.setup.watch_draws = true;
  Player player(reseeded, trial.evaluations);
  player.advance_to(reseeded.steps);
  return player.run().has_drawn() || !identical(baseline.trajectory(), player.trajectory());
}

bool try_situation(Outcome& outcome, const std::string& situation, const std::function<void()>& run) {
  try {
    run();
    return true;
  } catch (const LayerError& error) {
    enter_throw(outcome, {error, Chooser::option, situation});
    return false;
  }
}

std::optional<Trajectory> expect_finite(Outcome& outcome, const std::string& situation, const Script& script,
                                        const Trial& trial, const std::string& hint) {
  Trajectory trajectory;
  if (!try_situation(outcome, situation, [&] { trajectory = play(script, trial); })) return std::nullopt;
  std::optional<Finding> bad = first_not_finite(trajectory);
  if (!bad) return trajectory;
  bad->message = situation + ", " + bad->message;
  bad->hint = hint;
  outcome.findings.push_back(std::move(*bad));
  return std::nullopt;
}

std::vector<std::string> trajectory_contracts(Trainer& trainer) {
  if (trainer.is_loop()) return {"serialize"};
  std::vector<std::string> names;
  for (const OptimizerContract& contract : optimizer_contracts) {
    if (contract.applies(trainer)) names.emplace_back(contract.name);
  }
  const Declarations declared = trainer.declarations();
  if (!declared.options.empty() || declared.guess_options) names.emplace_back(options_contract);
  return names;
}

Outcome check_trajectory(std::string_view contract, Trainer& trainer, const Trial& trial) {
  Outcome outcome;
  try {
    if (!trainer.is_loop()) return check_optimizer(contract, trainer, trial);
    if (contract != "serialize") return {.vacuous = "it does not apply to a training loop"};
    return check_loop_resume(trainer, trial);
  } catch (const LayerError& error) {
    enter_throw(outcome, {error, Chooser::user});
  }
  return outcome;
}

}  // namespace gradgate
