#include "runner/preflight.h"

#include <algorithm>
#include <array>
#include <exception>

#include "core/magnitude.h"
#include "core/phrase.h"
#include "contracts/support/cold_twin.h"

namespace gradgate {
namespace {

/// Other errors also go away when an input is constant, such as a saved tensor that was changed in place.
/// Those are faults, so the words of a refusal are required.
bool sounds_like_refusal(const std::string& message) {
  constexpr std::array refusals{"not differentiable", "is not implemented", "requires grad", "require grad",
                                "requires_grad"};
  return std::ranges::any_of(refusals,
                             [&](const char* words) { return message.find(words) != std::string::npos; });
}

/// The inputs to hold constant so that a forward and backward run and still give some gradient.
std::vector<std::string> refused_inputs(Trial trial) {
  const auto runs_without = [&trial](const std::vector<std::string>& inputs) {
    trial.refused = inputs;
    try {
      Rig rig = settled(trial, Twin::shipped);
      return std::ranges::count(observe(rig), Quantity::gradient, &Reading::quantity) > 0;
    } catch (const LayerError&) {
      return false;
    }
  };
  if (runs_without({})) return {};
  std::vector<std::string> inputs;
  for (const Slot& slot : trial.build(Twin::shipped)->slots()) {
    if (slot.role == Role::input) inputs.push_back(slot.name);
  }
  // Hold all of them, or all but one, then release each that can be released.
  std::vector<std::string> held = inputs;
  bool runs = runs_without(held);
  for (const std::string& input : inputs) {
    std::vector<std::string> fewer = held;
    std::erase(fewer, input);
    if (!runs_without(fewer)) continue;
    held = fewer;
    runs = true;
  }
  return runs ? held : std::vector<std::string>();
}

Outcome check_holding_refused(const Contract& contract, Trials& trials) {
  try {
    return contract.check(trials);
  } catch (const LayerError& error) {
    if (!sounds_like_refusal(error.what())) throw;
    std::vector<std::string> refused;
    for (Trial& trial : trials) {
      trial.refused = refused_inputs(trial);
      if (refused.empty()) refused = trial.refused;
    }
    if (refused.empty()) throw;
    Outcome outcome = contract.check(trials);
    for (const std::string& name : refused) {
      outcome.findings.push_back({.severity = Severity::note,
                                  .tensor = name,
                                  .kind = "constant",
                                  .message = "held constant, because the layer refuses to differentiate it"});
    }
    return outcome;
  }
}

struct Attempt {
  Outcome outcome;
  std::exception_ptr thrown;

  Attempt(const Contract& contract, Trials& trials) {
    try {
      outcome = check_holding_refused(contract, trials);
    } catch (const LayerError&) {
      thrown = std::current_exception();
    }
  }

  /// Whether it complains in a way that the subjects, and not the layer's backward, could be behind.
  bool needs_explaining() const {
    constexpr std::array distinctive{"localised", "sign", "transposed", "layout"};
    return thrown || !outcome.undecided.empty() || !outcome.blocked.empty() ||
           std::ranges::any_of(outcome.findings, [&](const Finding& finding) {
             return finding.severity != Severity::note && std::ranges::count(distinctive, finding.kind) == 0;
           });
  }
};

/// No rounding puts a quarter of the finite elements off by a tenth of their typical size, unless they are
/// the tails of a function and far below its other values.
bool mostly_unlike(const Values& narrow, const Values& wide, double epsilon) {
  const double typical = std::max(typical_magnitude(narrow), 10 * epsilon * largest_magnitude(narrow));
  std::size_t unlike = 0;
  for (std::size_t i = 0; i < narrow.size(); ++i) {
    unlike += ordinary(narrow[i]) &&
              !(std::abs(wide[i] - narrow[i]) <= 0.1 * std::max(typical, std::abs(narrow[i])));
  }
  return 4 * unlike > narrow.size();
}

/// A kernel written for float32 may accept float64 tensors in the forward only, or read their bytes as
/// floats.
std::string why_float64_is_unsound(const Trial& trial) {
  Observation narrow;
  try {
    Rig rig = settled(trial, Twin::host);
    narrow = observe(rig);
  } catch (const LayerError&) {
    return "";
  }
  std::optional<Rig> wide = settled_wide(trial);
  if (!wide) return "";
  try {
    for (const Reading& reading : observe(*wide)) {
      const auto twin = std::ranges::find(narrow, reading.name, &Reading::name);
      if (reading.quantity != Quantity::output || twin == narrow.end() || twin->shape != reading.shape)
        continue;
      if (mostly_unlike(twin->values, reading.values, epsilon(twin->dtype)))
        return "in float64 the layer computes something else";
    }
  } catch (const LayerError& error) {
    return phrase("in float64 the backward throws: {}", error.what());
  }
  return "";
}

Outcome check_cold(const Contract& contract, Trials trials) {
  for (Trial& trial : trials) trial.cold = true;
  Outcome outcome = contract.check(trials);
  outcome.findings.push_back({.severity = Severity::note,
                              .kind = "cold",
                              .message = "measured on a new instance for each forward, because a warm one "
                                         "differs from a cold one; see the contracts cache and purity"});
  return outcome;
}

bool any_stale(const Trials& trials) {
  return std::ranges::any_of(trials, [](const Trial& trial) {
    try {
      return is_stale(trial) || second_backward_error(trial).has_value();
    } catch (const LayerError&) {
      return false;
    }
  });
}

bool never_moves(const Finding& finding) {
  return finding.kind == "flat" ||
         (finding.kind == "inconclusive" && !finding.ladder.empty() &&
          std::ranges::all_of(finding.ladder, [](const Rung& rung) { return rung.numeric == 0; }));
}

/// Without the flush, a stale cache is what the user asked to see. The tensors that never move the outputs
/// are the cached ones, even in float32; the others only meet old weights on their way.
void blame_cache(Outcome& outcome) {
  const bool found_cached = std::ranges::any_of(outcome.findings, never_moves);
  for (Finding& finding : outcome.findings) {
    if (found_cached ? never_moves(finding) : finding.severity == Severity::failure) {
      finding.severity = Severity::failure;
      finding.kind = "flat";
      finding.follows = false;
      finding.message = "stale cache: the forward does not follow its weights, so slopes cannot be measured";
      finding.hint = "the backward is not to blame; run with the flush, and see the contract cache";
    } else if (finding.severity == Severity::failure) {
      finding.severity = Severity::note;
      finding.hint = "the stale cache is the likely cause";
    }
  }
  if (!outcome.undecided.empty()) outcome.undecided = "stale cache: the forward does not follow its weights";
}

void name_cache(Outcome& outcome) {
  for (Finding& finding : outcome.findings) {
    if (finding.severity != Severity::failure || finding.kind != "unregistered") continue;
    finding.hint =
        "the layer keeps state from one forward to the next, such as a stale cache, which is the likely "
        "cause; see the contracts cache and purity";
  }
}

}  // namespace

Outcome check_with_workarounds(const Contract& contract, Trials trials) {
  Attempt attempt(contract, trials);
  if (attempt.needs_explaining() && contract.when_stale == WhenStale::go_cold) {
    if (const std::string why = why_float64_is_unsound(trials.front()); !why.empty()) {
      for (Trial& trial : trials) trial.no_float64 = why;
      attempt = Attempt(contract, trials);
    }
  }
  auto& [outcome, thrown] = attempt;
  const bool stale =
      attempt.needs_explaining() && (thrown || contract.when_stale != WhenStale::ignore) && any_stale(trials);
  if (stale && contract.when_stale == WhenStale::go_cold && trials.front().flush)
    return check_cold(contract, trials);
  if (thrown && stale && contract.name != "cache" && contract.name != "purity") {
    return {.blocked = "the layer throws once it is warm; see the contracts cache and purity"};
  }
  if (thrown) std::rethrow_exception(thrown);
  if (stale && contract.when_stale == WhenStale::go_cold) blame_cache(outcome);
  if (stale && contract.when_stale == WhenStale::name_cause) name_cache(outcome);
  return outcome;
}

}  // namespace gradgate
