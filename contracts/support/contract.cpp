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

Finding passed_over(const Trial& trial, const std::string& why) {
  return {.severity = Severity::note,
          .kind = kinds::passed_over,
          .message = phrase("{} was not checked: {}", name_of(trial), why)};
}

Outcome attempt(const Trial& trial, bool as_built, const Check& check) {
  try {
    return check(trial);
  } catch (const Unsupported& lack) {
    return {.vacuous = lack.what()};
  } catch (const LayerError& error) {
    if (as_built) throw;
    return {.findings = {{.severity = Severity::warning,
                          .kind = kinds::unchecked,
                          .message = phrase("{} mode was not checked, because it threw: {}",
                                            to_string(*trial.mode), error.what())}}};
  }
}

}  // namespace

std::string_view to_string(Owner owner) {
  constexpr std::array names{"gradient", "tape", "finite", "cache", "purity"};
  return names.at(static_cast<std::size_t>(owner));
}

std::string Blocked::reason() const { return phrase("{}; see the contract {}", fault, to_string(owner)); }

bool Outcome::has(Severity severity) const {
  return std::ranges::count(findings, severity, &Finding::severity) > 0;
}

void Outcome::resolve(Dtype dtype, double relative_error) {
  resolutions[dtype] = std::max(resolutions[dtype], relative_error);
}

std::optional<double> Outcome::resolution() const {
  std::optional<double> coarsest;
  for (const auto& [dtype, resolution] : resolutions) coarsest = std::max(coarsest.value_or(0), resolution);
  return coarsest;
}

void Outcome::absorb(Outcome other) {
  const auto known = std::ssize(findings);
  for (Finding& finding : other.findings) {
    const auto end = findings.begin() + known;
    const auto repeated = std::find_if(findings.begin(), end, [&](const Finding& earlier) {
      return earlier.severity == finding.severity && earlier.kind == finding.kind &&
             earlier.tensor == finding.tensor &&
             (!finding.tensor.empty() || earlier.message == finding.message);
    });
    if (repeated == end) {
      findings.push_back(std::move(finding));
    } else if (finding.error && repeated->error && *finding.error > 2 * *repeated->error) {
      *repeated = std::move(finding);
    }
  }
  verified = verified || other.verified;
  if (!undecided) undecided = std::move(other.undecided);
  if (!blocked) blocked = std::move(other.blocked);
  if (vacuous.empty()) vacuous = std::move(other.vacuous);
  for (const auto& [dtype, resolution] : other.resolutions) resolve(dtype, resolution);
  for (const auto& [name, value] : other.measures) measures[name] = std::max(measures[name], value);
}

Outcome in_trial(const Trial& trial, const Trials& trials, const Check& check) {
  Outcome outcome = attempt(trial, trial.mode == trials.front().mode, check);

  for (Finding& finding : outcome.findings) {
    if (trial.mode) finding.mode = to_string(*trial.mode);
    if (trial.declared.examples > 1 && finding.severity != Severity::note) {
      finding.message += phrase(" (example {} of {})", trial.example + 1, trial.declared.examples);
    }
  }
  return outcome;
}

Outcome over(const Trials& trials, const Check& check) {
  Outcome total;
  std::vector<Finding> unchecked;
  // A failure does not end the search, since one that is known would hide those of later trials.
  for (const Trial& trial : trials) {
    try {
      Outcome outcome = in_trial(trial, trials, check);
      if (!outcome.verified && !outcome.failed() && !outcome.undecided && !outcome.blocked &&
          !outcome.vacuous.empty())
        unchecked.push_back(passed_over(trial, outcome.vacuous));
      total.absorb(std::move(outcome));
    } catch (const LayerError& error) {
      if (!total.failed()) throw;
      total.findings.push_back({.kind = kinds::throws,
                                .message = phrase("{} throws: {}", name_of(trial), error.what()),
                                .mode = trial.mode ? std::string(to_string(*trial.mode)) : ""});
    }
    if (total.failed()) Listener<std::vector<Finding>>::announce(total.findings);
  }
  if (total.verified) total.absorb({.findings = std::move(unchecked)});
  return total;
}

Finding about(const Slot& slot, Severity severity, Kind kind, std::string message, std::string hint) {
  return {.severity = severity,
          .tensor = slot.name,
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

std::string if_meant(const Trial& trial, const std::string& declaration) {
  const std::string how = trial.how_to(declaration);
  return how.empty() ? "" : "; if that is meant, " + how;
}

}  // namespace gradgate
