#include <algorithm>
#include <chrono>

#include "harness/base/phrase.h"
#include "harness/subject/kinds.h"
#include "harness/subject/listener.h"
#include "runner/known_failures.h"
#include "runner/policy.h"
#include "runner/preflight.h"
#include "runner/runner.h"

namespace gradgate {
namespace {

Outcome check(const Contract& contract, Preflight& preflight, const RunOptions& options, Result& result) {
  preflight.require_outputs();
  Trials trials = preflight.trials_for(contract);
  const bool asked_for = std::ranges::count(options.contracts, contract.name) +
                             std::ranges::count(trials.front().checked->tags, contract.name) >
                         0;
  for (Trial& trial : trials) {
    trial.evaluations = &result.evaluations;
    trial.asked_for = asked_for;
    trial.lost_guessing = options.lost_guessing;
  }
  const auto& framework = trials.front().checked->framework;
  const bool counts_fallbacks = framework && framework->take_fallbacks;
  if (counts_fallbacks) framework->take_fallbacks();
  Outcome outcome;
  try {
    outcome = preflight.check(contract, trials);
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
  if (result.status != Status::pass) result.measures.erase("tensors");
  result.findings = std::move(outcome.findings);
  std::ranges::stable_sort(result.findings, {}, &Finding::severity);
}

/// Says so if there was a gradient to verify and none was, and makes a warning of each trial that has none.
void warn_of_unverified_gradients(Outcome& outcome, const Trial& trial) {
  for (Finding& finding : outcome.findings) {
    if (finding.kind == kinds::passed_over) finding.severity = Severity::warning;
  }
  if (outcome.failed() || outcome.undecided || (outcome.verified && !outcome.blocked)) return;
  if (trial.shipped_types.empty()) return;
  outcome.findings.push_back(
      {.severity = Severity::warning,
       .kind = kinds::unverified,
       .message = outcome.blocked
                      ? "not every gradient was verified"
                      : "no gradient was verified, though the layer has floating weights or inputs"});
}

bool blames_values(const Finding& finding) {
  return finding.severity == Severity::failure && finding.kind != kinds::severed &&
         finding.kind != kinds::overwritten;
}

/// Wrong values say nothing of a layer that was not written for this device.
void excuse(Result& result, const Trial& trial) {
  if (!trial.checked->device_mismatch) return;
  std::string reason = trial.checked->device_mismatch(
      {.engine = trial.engine, .seed = trial.seed, .parameters = trial.parameters});
  if (reason.empty()) return;
  std::erase_if(result.findings, blames_values);
  if (std::ranges::count(result.findings, Severity::failure, &Finding::severity) > 0) return;
  if (result.status == Status::fail) result.status = Status::inconclusive;
  result.reason = std::move(reason);
}

/// Turns one contract's outcome into a result.
class Judge {
 public:
  Judge(Preflight& facts, const RunOptions& options) : facts_(facts), options_(options) {}

  void run(Result& result, int referrals_left = 2) {
    const bool is_gradient = result.contract == to_string(Owner::gradient);
    Outcome outcome = measure(result);
    std::optional<Result> owner;
    if (outcome.blocked && !outcome.failed() && referrals_left > 0) {
      const std::string name(to_string(outcome.blocked->owner));
      if (is_gradient || !is_in_run(name) ||
          std::ranges::count(facts_.declared().known_failures, name, &KnownFailure::contract) > 0)
        owner = consult(name, result, referrals_left - 1);
    }
    if (owner && owner->status == Status::fail && !is_in_run(owner->contract))
      adopt_failures(outcome.findings, *owner);
    std::vector<Finding> declared;
    // A cut or a NaN may also stand behind the other, or behind a wrong slope.
    for (const Owner hidden : {Owner::tape, Owner::finite}) {
      const std::string name(to_string(hidden));
      if (!is_gradient || !outcome.blocked || referrals_left == 0) break;
      if (is_in_run(name) || (owner && owner->contract == name)) continue;
      if (const auto other = consult(name, result, 0); other)
        adopt_failures(other->status == Status::fail ? outcome.findings : declared, *other);
    }
    if (is_gradient && !owner) warn_of_unverified_gradients(outcome, facts_.first_trial());
    finish(result, std::move(outcome));
    if (owner && owner->status == Status::known_failure && result.status == Status::skipped) {
      result.status = Status::known_failure;
      result.reason += ", which is known to fail: " + owner->reason;
      adopt_failures(result.findings, *owner);
    }
    // They change no status, but a baseline can tell that they are new.
    if (result.status == Status::fail || result.status == Status::known_failure)
      std::ranges::move(declared, std::back_inserter(result.findings));
  }

 private:
  bool is_in_run(const std::string& contract) const {
    return options_.contracts.empty() || std::ranges::count(options_.contracts, contract) > 0;
  }

  /// Announces each failure as it is confirmed, in case there is no time for the rest.
  Outcome measure(Result& result) {
    const Listener<std::vector<Finding>> listener([&](const std::vector<Finding>& findings) {
      Result so_far = result;
      finish(so_far, {.findings = findings});
      if (so_far.status == Status::fail) Listener<Result>::announce(so_far);
    });
    return check(contract_named(result.contract), facts_, options_, result);
  }

  void finish(Result& result, Outcome outcome) const {
    const bool wrong_gradient = outcome.blocked && outcome.blocked->owner == Owner::gradient;
    const bool wrong_values = std::ranges::any_of(outcome.findings, blames_values);
    apply_policy(outcome, facts_.declared(), options_);
    conclude(result, std::move(outcome));
    apply_known_failures(result, facts_.declared().known_failures);
    if (result.status == Status::fail ? wrong_values : result.status == Status::skipped && wrong_gradient)
      excuse(result, facts_.first_trial());
  }

  /// The verdict of the contract that owns the fault that blocks another, if it does find one.
  std::optional<Result> consult(const std::string& contract, Result& blocked, int referrals_left) {
    const Listener<Result> muted([](const Result&) {});
    Result owner{.contract = contract};
    run(owner, referrals_left);
    blocked.evaluations += owner.evaluations;
    std::erase_if(owner.findings, [](const Finding& finding) {
      return finding.severity != Severity::failure || finding.kind == kinds::unexpected_pass;
    });
    return owner.findings.empty() ? std::nullopt : std::optional(std::move(owner));
  }

  static void adopt_failures(std::vector<Finding>& findings, const Result& owner) {
    for (Finding finding : owner.findings) {
      finding.message += phrase(" (by the contract {})", owner.contract);
      findings.push_back(std::move(finding));
    }
  }

  Preflight& facts_;
  const RunOptions& options_;
};

}  // namespace

Result Runner::run_point(const Case& checked, const std::string& engine, const std::string& contract,
                         const RunOptions& options) {
  contract_named(contract);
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
    Judge(preflight(checked, engine, options), options).run(result);
  } catch (const Unsupported& lack) {
    end_as(Status::skipped, lack.what());
  } catch (const Breakdown& error) {
    end_as(Status::error, error.what());
    broken_down_ = true;
  } catch (const std::bad_alloc&) {
    end_as(Status::error, "out of memory");
    broken_down_ = true;
  } catch (const std::exception& error) {
    end_as(Status::error, preflight_ ? preflight_->with_advice(error.what()) : error.what());
  }
  // It may have been cut short.
  if (result.status == Status::error) preflight_.reset();
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace gradgate
