#include <algorithm>
#include <chrono>

#include "runner/policy.h"
#include "runner/preflight.h"
#include "runner/runner.h"

namespace gradgate {
namespace {

Outcome check(const Contract& contract, Preflight& preflight, const RunOptions& options, Result& result) {
  Trials trials = preflight.trials_for(contract);
  const bool asked_for = std::ranges::count(options.contracts, contract.name) +
                             std::ranges::count(trials.front().checked->tags, contract.name) >
                         0;
  for (Trial& trial : trials) {
    trial.evaluations = &result.evaluations;
    trial.asked_for = asked_for;
  }
  const auto& framework = trials.front().checked->framework;
  const bool counts_fallbacks = framework && framework->take_fallbacks;
  if (counts_fallbacks) framework->take_fallbacks();
  Outcome outcome;
  try {
    outcome = contract.check(trials);
  } catch (const LayerError&) {
    const bool exposed = !trials.front().cold && contract.when_stale != WhenStale::reports_it;
    if (!exposed || !preflight.misbehaves_when_warm()) throw;
    return {.blocked = Blocked{Owner::purity, "the layer throws once it is warm"}};
  }
  if (counts_fallbacks) result.fallbacks = framework->take_fallbacks();
  Outcome notes;
  for (const Trial& trial : trials) {
    for (const std::string& name : trial.refused) {
      notes.absorb(
          {.findings = {{.severity = Severity::note,
                         .tensor = name,
                         .kind = kinds::constant,
                         .message = "held constant, because the layer refuses to differentiate it"}}});
    }
  }
  if (trials.front().cold) {
    notes.findings.push_back({.severity = Severity::note,
                              .kind = kinds::cold,
                              .message = "measured on a new instance for each forward, because a warm one "
                                         "differs from a cold one; see the contracts cache and purity"});
  }
  outcome.absorb(std::move(notes));
  return outcome;
}

void conclude(Result& result, Outcome outcome) {
  if (outcome.failed()) {
    result.status = Status::fail;
  } else if (outcome.undecided) {
    result.status = Status::inconclusive;
    result.reason = outcome.undecided->reason();
  } else if (outcome.verified && !outcome.blocked) {
    result.status = Status::pass;
  } else {
    result.status = Status::skipped;
    result.reason = outcome.blocked            ? outcome.blocked->reason()
                    : !outcome.vacuous.empty() ? outcome.vacuous
                                               : "there was nothing to check";
  }
  for (const auto& [dtype, resolution] : outcome.resolutions)
    result.resolutions[std::string(to_string(dtype))] = resolution;
  result.resolution = outcome.resolution();
  result.measures = std::move(outcome.measures);
  result.findings = std::move(outcome.findings);
  std::ranges::stable_sort(result.findings, {}, &Finding::severity);
}

/// A declaration that outlives its fault would hide the next one, so it fails.
void apply_known_failures(Result& result, const std::vector<KnownFailure>& known_failures) {
  const auto known = std::ranges::find_if(known_failures, [&](const KnownFailure& failure) {
    return failure.contract == result.contract &&
           (failure.engines.empty() || std::ranges::count(failure.engines, result.engine) > 0);
  });
  if (known == known_failures.end()) return;
  if (result.status == Status::fail) {
    result.status = Status::known_failure;
    result.reason = known->reason;
  } else if (result.status == Status::pass) {
    result.status = Status::fail;
    result.findings.insert(result.findings.begin(),
                           {.kind = kinds::unexpected_pass,
                            .message = "a known failure now passes: " + known->reason,
                            .hint = "remove the declaration"});
  }
}

}  // namespace

Result Runner::run_point(const Case& checked, const std::string& engine, const std::string& contract,
                         const RunOptions& options) {
  const Contract& chosen = contract_named(contract);
  const auto start = std::chrono::steady_clock::now();
  Result result{.case_name = checked.name,
                .engine = engine,
                .contract = contract,
                .seed = options.seed,
                .parameters = options.parameters};
  const auto end_as = [&result](Status status, std::string reason) {
    result.status = status;
    result.reason = std::move(reason);
  };
  try {
    Preflight& facts = preflight(checked, engine, options);
    std::vector<KnownFailure> known = facts.declared().known_failures;
    // A misspelt contract would otherwise declare nothing, in silence.
    for (const KnownFailure& failure : known) contract_named(failure.contract);
    known.insert(known.end(), options.known_failures.begin(), options.known_failures.end());
    Outcome outcome = check(chosen, facts, options, result);
    apply_policy(outcome, facts.declared(), options);
    conclude(result, std::move(outcome));
    apply_known_failures(result, known);
  } catch (const Unsupported& lack) {
    end_as(Status::skipped, lack.what());
  } catch (const Breakdown& error) {
    end_as(Status::error, error.what());
    broken_down_ = true;
  } catch (const std::bad_alloc&) {
    end_as(Status::error, "out of memory");
    broken_down_ = true;
  } catch (const std::exception& error) {
    end_as(Status::error, error.what());
  }
  // It may have been cut short.
  if (result.status == Status::error) preflight_.reset();
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace gradgate
