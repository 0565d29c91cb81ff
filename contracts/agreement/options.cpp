#include "contracts/agreement/options.h"

#include <algorithm>
#include <optional>

#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"

namespace gradgate {
namespace {

using detail::Option;

/// In a framework that knows "options", a build with this parameter declares the options that it guesses from
/// the constructor: "all" of them, or those that the class "only_stores".
constexpr const char* guesses = "option.*";
constexpr std::size_t most_axes_reordered = 5;

Trial with_parameter(Trial trial, const std::string& name, const std::string& value) {
  trial.parameters[name] = value;
  trial.pool = nullptr;
  return trial;
}

std::vector<Option> guessed(const Trial& trial, const std::string& which) {
  if (trial.how_to("options").empty()) return {};
  return with_parameter(trial, guesses, which).build(Twin::shipped)->declarations().options;
}

void append(Observation& seen, const Observation& more) { std::ranges::copy(more, std::back_inserter(seen)); }

/// Limits and epsilons show only at large or small inputs.
Observation at_scale(Rig& rig, double factor) {
  std::vector<Shift> shifts;
  for (const std::size_t slot : rig.differentiable()) shifts.push_back(scaling(rig, slot, factor));
  TemporaryMove scaled(rig, shifts);
  Observation seen;
  try {
    seen = observe(rig);
  } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): the values are outside the layer's domain.
  }
  scaled.go_back();
  return seen;
}

/// All that an option might change: the initial state, and the outputs, gradients and buffers at some points.
Observation behaviour_of(const Trial& trial) {
  Rig rig(trial, Twin::shipped);
  rig.settle();
  Observation seen;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    const Slot& slot = rig.slots()[i];
    seen.push_back({slot.differentiable() ? Quantity::gradient : Quantity::buffer, slot.name, slot.shape,
                    slot.dtype, rig.point(i)});
  }
  append(seen, observe(rig));
  jitter(rig, first_point(trial));
  append(seen, observe(rig));
  for (const double factor : {256.0, 1.0 / 1024}) append(seen, at_scale(rig, factor));
  return seen;
}

/// The same elements along fewer axes, and along more.
std::vector<Shape> other_ranks(const Shape& usual) {
  std::vector<Shape> shapes{usual};
  for (Shape shape = usual; shape.size() > 2;) {
    shape[1] *= shape[0];
    shape.erase(shape.begin());
    shapes.push_back(shape);
  }
  for (Shape shape = usual; shape.size() < usual.size() + 2;) {
    shape.push_back(1);
    shapes.push_back(shape);
  }
  std::erase_if(shapes, [](const Shape& shape) { return shape.size() > most_axes_reordered; });
  return shapes;
}

/// An option such as `batch_first` or `use_batch_norm` asks for other inputs than the example.
bool runs_in_another_order(const Trial& trial) try {
  Rig rig(trial, Twin::shipped);
  const auto first = std::ranges::find_if(rig.slots(), &Slot::is_input);
  if (first == rig.slots().end()) return false;
  const Shape usual = first->shape;
  std::vector<std::size_t> alike;
  for (std::size_t i = 0; i < rig.slots().size(); ++i) {
    if (rig.slots()[i].is_input() && rig.slots()[i].shape == usual) alike.push_back(i);
  }
  for (Shape shape : other_ranks(usual)) {
    std::ranges::sort(shape);
    do {
      if (shape == usual) continue;
      for (const std::size_t slot : alike) rig.replace_input(slot, shape, values_of(*rig.point(slot)));
      try {
        observe(rig);
        return true;
      } catch (const LayerError&) {  // NOLINT(bugprone-empty-catch): the next order may run.
      }
    } while (std::ranges::next_permutation(shape).found);
  }
  return false;
} catch (const LayerError&) {
  return false;
}

/// Half of a ratio may round a small width down to nothing.
bool has_empty_weight(const Trial& trial) try {
  return std::ranges::any_of(trial.build(Twin::shipped)->slots(),
                             [](const Slot& slot) { return slot.is_weight() && slot.size() == 0; });
} catch (const LayerError&) {
  return false;
}

/// Another size or layout needs other inputs than the example's.
Chooser chooser_of_guess(const LayerError& error, const Trial& trial, const std::string& value) {
  const auto has_only = [&](const char* letters) {
    return value.find_first_not_of(letters) == std::string::npos;
  };
  if (has_only("-0123456789")) return Chooser::guess;
  if (!counts_against({error, Chooser::option})) return Chooser::option;
  const bool unfit = (has_only(".0123456789") && has_empty_weight(trial)) || runs_in_another_order(trial);
  return unfit ? Chooser::guess : Chooser::option;
}

class OptionCheck {
 public:
  /// Only the trials that run without any option are used.
  OptionCheck(const Trials& trials, Outcome& outcome) : outcome_(outcome) {
    for (const Trial& trial : trials) {
      outcome.absorb(in_trial(trial, trials, [&](const Trial& one) {
        usual_.emplace_back(one, behaviour_of(one));
        return Outcome();
      }));
    }
  }

  /// Whether it changes something. Empty if that is unknown, because a value does not run.
  std::optional<bool> has_effect(const Option& option, bool named) {
    bool changes = false;
    bool complete = !usual_.empty();
    for (const std::string& value : option.values) {
      for (const auto& [usual, expected] : usual_) {
        const Trial trial = with_parameter(usual, parameter_for(*usual.checked, option.name), value);
        try {
          // To the bit, since an epsilon may change less than rounding does.
          changes = !identical(expected, behaviour_of(trial)) || changes;
        } catch (const LayerError& error) {
          enter_throw(outcome_, {error,
                                 named ? Chooser::own_rule : chooser_of_guess(error, trial, value),
                                 phrase("with {}={}", option.name, value),
                                 {.mode = trial.mode ? std::string(to_string(*trial.mode)) : ""}});
          complete = false;
          break;
        }
      }
    }
    return changes || complete ? std::optional(changes) : std::nullopt;
  }

 private:
  Outcome& outcome_;
  std::vector<std::pair<Trial, Observation>> usual_;
};

Finding ignored(const Option& option) {
  return {
      .kind = kinds::ignored_option,
      .message = phrase("the option {} changes no output, gradient or state, in any mode; it was set to {}",
                        option.name, listing(option.values)),
      .hint = "look for a value that is stored and never read, or that is not passed on"};
}

}  // namespace

std::string parameter_for(const Case& checked, const std::string& option) {
  return std::ranges::count(checked.parameters, option) > 0 ? option : std::string(option_prefix) + option;
}

bool declares_options(const Trial& trial) {
  return !trial.declared.options.empty() || trial.declared.guess_options;
}

Outcome check_options(const Trials& trials) {
  const Trial& first = trials.front();
  const std::vector<Option>& named = first.declared.options;
  std::vector<Option> others;
  if (first.asked_for || first.declared.guess_options) others = guessed(first, "all");
  std::erase_if(others, [&](const Option& option) {
    return std::ranges::count(named, option.name, &Option::name) > 0;
  });
  Outcome outcome{.vacuous = "the case names no option, and gradgate finds none that it can change"};
  if (named.empty() && others.empty()) return outcome;

  OptionCheck check(trials, outcome);
  for (const Option& option : named) {
    const std::optional<bool> effect = check.has_effect(option, /*named=*/true);
    if (effect == true) outcome.verified = true;
    if (effect == false) outcome.findings.push_back(ignored(option));
  }
  std::optional<std::vector<Option>> only_stored;
  for (const Option& option : others) {
    const std::optional<bool> effect = check.has_effect(option, /*named=*/false);
    if (effect == true) outcome.verified = true;
    if (effect != false) continue;
    if (!only_stored) only_stored = guessed(first, "only_stores");
    if (std::ranges::count(*only_stored, option.name, &Option::name) == 0) {
      outcome.skip(Reason::empty, "the option " + option.name,
                   "the class reads it, but this example does not show it");
      continue;
    }
    outcome.verified = true;
    outcome.findings.push_back(ignored(option));
    outcome.findings.back().exemption = exemptions::guessed_option;
  }
  return outcome;
}

}  // namespace gradgate
