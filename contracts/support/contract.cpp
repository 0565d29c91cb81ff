#include "contracts/support/contract.h"

#include <algorithm>
#include <array>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/subject/kinds.h"
#include "harness/subject/listener.h"

namespace gradgate {
namespace {

/// Such as "example 2 of 3 in eval mode".
std::string name_of(const Trial& trial) {
  std::string mode = trial.mode ? phrase("{} mode", to_string(*trial.mode)) : "";
  if (trial.declared.examples == 1) return mode;
  return phrase("example {} of {}", trial.example + 1, trial.declared.examples) +
         (mode.empty() ? "" : " in " + mode);
}

/// A layer is for training, so in train mode a backward must follow a forward that ran, however it was built.
Chooser chooser_of(const LayerError& error, const Trial& trial, bool as_built) {
  if (as_built) return Chooser::user;
  if (error.phase != Phase::backward) return Chooser::variation;
  return trial.mode == Mode::train ? Chooser::user : Chooser::gradgate;
}

}  // namespace

Outcome in_trial(const Trial& trial, const Trials& trials, const Check& check) {
  Outcome outcome;
  const bool as_built = trial.mode == trials.front().mode;
  try {
    outcome = check(trial);
  } catch (const LayerError& error) {
    const bool is_plain = as_built && trial.declared.examples == 1;
    outcome.escaped.push_back(
        {error, chooser_of(error, trial, as_built), is_plain ? "" : "in " + name_of(trial)});
  }
  const auto mark = [&](Finding& finding) {
    if (trial.mode) finding.mode = to_string(*trial.mode);
    if (trial.declared.examples > 1) finding.example = trial.example + 1;
  };
  std::ranges::for_each(outcome.findings, mark);
  for (Thrown& thrown : outcome.escaped) mark(thrown.place);
  for (NotTried& gap : outcome.not_tried) {
    if (gap.what.empty() && !name_of(trial).empty()) gap.what = "in " + name_of(trial);
  }
  return outcome;
}

Outcome over(const Trials& trials, const Check& check) {
  Outcome total;
  Outcome empty;
  // A failure does not end the search, since one that is known would hide those of later trials.
  for (const Trial& trial : trials) {
    Outcome outcome = in_trial(trial, trials, check);
    if (!outcome.verified && !outcome.failed() && !outcome.undecided && !outcome.blocked &&
        !outcome.vacuous.empty())
      empty.skip(Reason::empty, "in " + name_of(trial), outcome.vacuous);
    total.absorb(std::move(outcome));
    if (total.failed()) Listener<std::vector<Finding>>::announce(total.findings);
  }
  if (total.verified) total.absorb(std::move(empty));
  return total;
}

bool attempt(Outcome& outcome, const std::string& situation, const std::function<void()>& run,
             Finding place) {
  try {
    run();
    return true;
  } catch (const LayerError& error) {
    enter_throw(outcome, {error, Chooser::gradgate, situation, std::move(place)});
    return false;
  }
}

Finding about(const Slot& slot, Kind kind, std::string message, std::string hint) {
  return {.tensor = slot.name,
          .kind = kind,
          .message = std::move(message),
          .hint = std::move(hint),
          .shape = slot.shape};
}

Finding about(const Difference& difference, Kind kind, const std::string& lead, std::string hint) {
  return {.tensor = difference.name,
          .kind = kind,
          .message = lead + ": " + difference.description,
          .hint = std::move(hint),
          .shape = difference.shape,
          .index = difference.index,
          .error = difference.relative};
}

Comparison expect_same(Outcome& outcome, const Observation& expected, const Observation& actual,
                       const RoundingSamples& rounding, const std::optional<Complaint>& complaint) {
  Comparison comparison = compare(expected, actual, rounding);
  if (!comparison.same()) {
    if (complaint)
      outcome.findings.push_back(
          about(comparison.differences.front(), complaint->kind, complaint->lead, complaint->hint));
  } else if (comparison.unmeasured.empty()) {
    outcome.verified = true;
    outcome.resolve(comparison.precision, comparison.tolerance);
  } else {
    outcome.blocked = {Owner::finite, comparison.unmeasured + " holds NaN, which cannot be compared"};
  }
  return comparison;
}

std::string listing(const std::vector<std::string>& names) {
  constexpr std::size_t most = 6;
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
    text += (i == 0 ? "" : i + 1 == names.size() ? " and " : ", ") + names[i];
  }
  return names.size() > most ? phrase("{} and {} more", text, names.size() - most) : text;
}

std::string if_meant(const Trial& trial, const std::string& declaration,
                     const std::vector<std::string>& tensors) {
  std::string how = trial.how_to(declaration);
  std::string names;
  std::string inputs;
  for (const std::string& name : tensors) {
    constexpr std::string_view prefix = "input";
    const bool numbered = name.starts_with(prefix) && name.size() > prefix.size() &&
                          name.find_first_not_of("0123456789", prefix.size()) == std::string::npos;
    names += phrase("{}\"{}\"", names.empty() ? "" : ", ", name);
    inputs += (inputs.empty() ? "" : ", ") + (numbered ? name.substr(prefix.size()) : '"' + name + '"');
  }
  for (const auto& [placeholder, text] :
       {std::pair<std::string_view, std::string>{"TENSORS", names}, {"INPUTS", inputs}}) {
    if (const std::size_t at = how.find(placeholder); at != std::string::npos)
      how.replace(at, placeholder.size(), text);
  }
  return how.empty() ? "" : "; if that is meant, " + how;
}

}  // namespace gradgate
