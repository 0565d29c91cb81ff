#include "runner/verdict.h"

#include <algorithm>
#include <set>
#include <utility>

#include "contracts/trajectory/trajectory.h"
#include "harness/base/phrase.h"
#include "harness/subject/listener.h"

namespace gradgate {
namespace {

Outcome notes_of_preflight(const Trials& trials) {
  Outcome notes;
  for (const Trial& trial : trials) {
    for (const std::string& name : trial.refused) {
      notes.absorb(
          {.findings = {{.tensor = name,
                         .kind = kinds::constant,
                         .message = "held constant, because the layer refuses to differentiate it"}}});
    }
  }
  if (trials.front().cold) {
    notes.findings.push_back(
        {.kind = kinds::cold,
         .message =
             "measured on a new instance for each forward, because a warm one differs from a cold one"});
  }
  return notes;
}

/// Whether a result accounts for a fault that another contract has met: it reports one, is itself blocked by
/// one, or has found one that the case declares.
bool accounts_for_a_fault(const Result& result) {
  return (result.status != Status::pass && result.status != Status::skipped) ||
         std::ranges::count(result.not_measured, to_string(Reason::blocked), &NotMeasured::reason) > 0 ||
         std::ranges::count(result.findings, exemptions::declared.name, &Finding::exemption) > 0;
}

bool blames_values(const Finding& finding) {
  return is_failure(finding) && finding.kind != kinds::severed && finding.kind != kinds::overwritten;
}

class Judge {
 public:
  Judge(Preflight& facts, const RunOptions& options) : facts_(facts), options_(options) {}

  void run(Result& result) {
    const Contract& contract = contract_named(result.contract);
    running_.insert(result.contract);
    Outcome outcome = gather(contract, result, /*vouched=*/false);
    std::vector<Result> owners = owners_of(contract, outcome);
    if (outcome.blocked && owners.empty() && outcome.blocked->otherwise == Blocked::Otherwise::resume) {
      outcome = gather(contract, result, /*vouched=*/true);
      owners = owners_of(contract, outcome);
    }
    running_.erase(result.contract);
    if (outcome.blocked && owners.empty()) take_back(outcome);

    // A fault whose owner is not in the run, or is declared to fail, would otherwise go unseen.
    const bool found_its_own = outcome.failed();
    std::vector<Finding> declared;
    for (const Result& owner : owners) {
      if (owner.status == Status::known_failure) {
        if (outcome.blocked && !outcome.blocked->known) outcome.blocked->known = owner.reason;
        adopt_failures(declared, owner);
      }
      if (is_in_run(owner.contract) || (found_its_own && contract.follows.empty())) continue;
      if (owner.status == Status::fail) adopt_failures(outcome.findings, owner);
      if (owner.status == Status::error) outcome.absorb({.error = owner.reason});
      if (owner.status == Status::inconclusive) take_back(outcome);
    }
    finish(result, std::move(outcome));
    // They change no status, but a baseline can tell that they are new.
    if (result.status == Status::fail || result.status == Status::known_failure)
      std::ranges::move(declared, std::back_inserter(result.findings));
    facts_.verdicts[result.contract] = result;
  }

 private:
  bool is_in_run(const std::string& contract) const {
    return options_.contracts.empty() || std::ranges::count(options_.contracts, contract) > 0;
  }

  Outcome counting_fallbacks(Result& result, const std::function<Outcome()>& check) const {
    const auto& framework = facts_.first_trial().checked->framework;
    const bool counts = framework && framework->take_fallbacks;
    if (counts) framework->take_fallbacks();
    Outcome outcome = check();
    if (counts) result.fallbacks = framework->take_fallbacks();
    return outcome;
  }

  Outcome gather(const Contract& contract, Result& result, bool vouched) {
    if (Trainer* trainer = facts_.trainer()) {
      Trial trial = facts_.first_trial();
      trial.evaluations = &result.evaluations;
      trial.search.effort = options_.effort;
      return counting_fallbacks(result, [&] { return check_trajectory(contract.name, *trainer, trial); });
    }
    if (contract.needs_backward && facts_.declared().forward_only)
      return {.vacuous = "the case is forward only"};
    facts_.require_outputs();
    Trials trials = facts_.trials_for(contract);
    const Case& checked = *trials.front().checked;
    SearchOptions search{.only = options_.parameters, .lost = options_.lost, .effort = options_.effort};
    std::erase_if(search.only, [](const auto& choice) {
      return !is_search_choice(choice.first) || choice.first.starts_with(option_prefix);
    });
    for (Trial& trial : trials) {
      trial.evaluations = &result.evaluations;
      trial.asked_for = std::ranges::count(options_.contracts, contract.name) +
                            std::ranges::count(checked.tags, contract.name) >
                        0;
      trial.search = search;
      trial.vouched = vouched;
    }
    // Each failure is announced as it is confirmed, in case there is no time for the rest.
    const Listener<std::vector<Finding>> listener([&](const std::vector<Finding>& findings) {
      Result so_far = result;
      finish(so_far, {.findings = findings});
      if (so_far.status == Status::fail) Listener<Result>::announce(so_far);
    });
    Outcome outcome = counting_fallbacks(result, [&] { return facts_.check(contract, trials); });
    outcome.absorb(notes_of_preflight(trials));
    apply_expectations(outcome, facts_.declared().expected_warnings);
    for (Thrown& thrown : std::exchange(outcome.escaped, {})) {
      if (const std::optional<Blocked> blocked = owner_of(thrown, contract, trials.front())) {
        outcome.blocked = blocked;
        continue;
      }
      if (counts_against(thrown)) thrown.place.hint = facts_.advice_on(thrown);
      enter_throw(outcome, thrown);
    }
    return outcome;
  }

  /// One throw stops many contracts, and is a failure of one.
  std::optional<Blocked> owner_of(const Thrown& thrown, const Contract& contract, const Trial& trial) {
    if (!counts_against(thrown)) return std::nullopt;
    const bool exposed = !trial.cold && contract.when_stale != WhenStale::reports_it;
    if (exposed && facts_.misbehaves_when_warm() && consult(Owner::purity))
      return Blocked{Owner::purity, "the layer throws once it is warm"};
    if (thrown.error.phase != Phase::backward) return std::nullopt;
    const std::optional<Result> gradient = consult(Owner::gradient);
    if (!gradient || std::ranges::count(gradient->findings, kinds::throws.name, &Finding::kind) == 0)
      return std::nullopt;
    return Blocked{Owner::gradient, "the backward throws"};
  }

  /// Those that account for what blocks this outcome. The first becomes its owner.
  std::vector<Result> owners_of(const Contract& contract, Outcome& outcome) {
    if (!outcome.blocked) return {};
    std::vector<Owner> asked{outcome.blocked->owner};
    std::ranges::remove_copy(contract.follows, std::back_inserter(asked), outcome.blocked->owner);
    std::vector<Result> owners;
    // One that only passes on the blame is named last.
    bool named = false;
    for (const Owner owner : asked) {
      std::optional<Result> result = consult(owner);
      if (!result) continue;
      if (owners.empty() || (!named && result->status != Status::skipped)) outcome.blocked->owner = owner;
      named = named || result->status != Status::skipped;
      owners.push_back(std::move(*result));
    }
    return owners;
  }

  /// Nobody else accounts for what this contract saw.
  static void take_back(Outcome& outcome) {
    const std::optional<Blocked> blocked = std::exchange(outcome.blocked, std::nullopt);
    if (!blocked) return;
    if (blocked->otherwise == Blocked::Otherwise::not_measured)
      return outcome.skip(Reason::rounding, "", blocked->fault);
    if (!outcome.undecided) outcome.undecided = {Obstacle::unowned, blocked->fault + ", and "};
  }

  /// The owner's result, if it accounts for a fault. It is measured at most once for each preflight.
  std::optional<Result> consult(Owner owner) {
    const std::string name(to_string(owner));
    if (running_.contains(name)) return std::nullopt;
    if (!facts_.verdicts.contains(name)) {
      const Listener<Result> muted([](const Result&) {});
      Result result{.contract = name};
      run(result);
    }
    const Result& result = facts_.verdicts.at(name);
    return accounts_for_a_fault(result) ? std::optional(result) : std::nullopt;
  }

  static void adopt_failures(std::vector<Finding>& findings, const Result& owner) {
    for (Finding finding : owner.findings) {
      const auto repeats = [&](const Finding& other) {
        return other.kind == finding.kind && other.tensor == finding.tensor && is_failure(other);
      };
      if (finding.severity != Severity::failure || finding.kind == kinds::unexpected_pass ||
          std::ranges::any_of(findings, repeats))
        continue;
      finding.message += phrase(" (by the contract {})", owner.contract);
      findings.push_back(std::move(finding));
    }
  }

  void judge_resolution(Outcome& outcome) const {
    if (!options_.resolution || !outcome.verified || outcome.undecided || outcome.resolutions.empty()) return;
    const auto [dtype, coarsest] =
        *std::ranges::max_element(outcome.resolutions, {}, [](const auto& entry) { return entry.second; });
    if (coarsest <= *options_.resolution) return;
    outcome.undecided = {Obstacle::coarser_than_asked, phrase("in {} only an error of {} would have shown, ",
                                                              to_string(dtype), percent(coarsest))};
  }

  void finish(Result& result, Outcome outcome) const {
    judge_resolution(outcome);
    const std::vector<KnownFailure>& known = facts_.declared().known_failures;
    if (std::ranges::count(known, result.contract, &KnownFailure::contract) == 0) allow_for_device(outcome);
    conclude(result, std::move(outcome),
             {.strict = options_.strict,
              .known_failures = known,
              .expected_warnings = facts_.declared().expected_warnings});
    for (const Finding& finding : result.findings) {
      if (finding.severity == Severity::failure && result.parameters == options_.parameters)
        result.parameters.insert(finding.point.begin(), finding.point.end());
    }
  }

  /// Wrong values say nothing of a layer that was not written for this device.
  void allow_for_device(Outcome& outcome) const {
    const Trial& trial = facts_.first_trial();
    const bool wrong_values = std::ranges::any_of(outcome.findings, blames_values);
    const bool wrong_gradient = outcome.blocked && outcome.blocked->owner == Owner::gradient;
    if (!trial.checked->device_mismatch || !(wrong_values || wrong_gradient)) return;
    const std::string mismatch = trial.checked->device_mismatch(
        {.engine = trial.engine, .seed = trial.seed, .parameters = trial.parameters});
    if (mismatch.empty()) return;
    if (wrong_gradient) outcome.blocked->fault = mismatch;
    if (wrong_values) outcome.undecided = {Obstacle::other_device, mismatch + "; "};
    for (Finding& finding : outcome.findings) {
      if (blames_values(finding)) finding.exemption = exemptions::other_device;
    }
  }

  Preflight& facts_;
  const RunOptions& options_;
  std::set<std::string> running_;
};

}  // namespace

void reach_verdict(Result& result, Preflight& preflight, const RunOptions& options) {
  Judge(preflight, options).run(result);
}

void conclude_loss(Result& result, const LostPoint& lost) {
  const bool searched =
      std::ranges::any_of(lost.at.point, [](const auto& choice) { return is_search_choice(choice.first); });
  Outcome outcome;
  enter_loss(outcome, lost.at.text, lost.cause, searched ? Chooser::gradgate : Chooser::user, lost.exhausted);
  result = {.case_name = result.case_name,
            .engine = result.engine,
            .contract = result.contract,
            .seed = result.seed,
            .evaluations = result.evaluations,
            .parameters = result.parameters};
  for (const auto& [name, value] : lost.at.point) result.parameters[name] = value;
  conclude(result, std::move(outcome));
}

}  // namespace gradgate
