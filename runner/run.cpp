#include <algorithm>
#include <chrono>

#include "runner/runner.h"
#include "runner/preflight.h"

namespace gradgate {
namespace {

Trials trials_of(const Case& checked, const std::string& engine, const RunOptions& options, Ledger& ledger) {
  Trial trial{.checked = &checked,
              .evaluations = &evaluations,
              .engine = engine,
              .seed = options.seed,
              .flush = options.flush,
              .explain = options.explain};
  ledger.spare = trial.build(Twin::shipped);
  trial.declared = ledger.spare->declarations();
  for (const Slot& slot : ledger.spare->slots()) {
    if (slot.dtype != Dtype::integer && slot.role != Role::buffer)
      trial.shipped_types[slot.name] = slot.dtype;
  }
  std::vector modes{ledger.spare->mode()};
  if (modes.front()) modes.emplace_back(modes.front() == Mode::train ? Mode::eval : Mode::train);
  Trials trials;
  for (const std::optional<Mode>& mode : modes) {
    trial.mode = mode;
    for (trial.example = 0; trial.example < trial.declared.examples; ++trial.example) trials.push_back(trial);
  }
  return trials;
}

void conclude(Result& result, Outcome outcome, bool strict) {
  for (Finding& finding : outcome.findings) {
    if (strict && finding.severity == Severity::warning) finding.severity = Severity::failure;
  }
  if (outcome.failed()) {
    result.status = Status::fail;
  } else if (!outcome.undecided.empty()) {
    result.status = Status::inconclusive;
    result.reason = outcome.undecided;
  } else if (outcome.verified && outcome.blocked.empty()) {
    result.status = Status::pass;
  } else {
    result.status = Status::skipped;
    result.reason = !outcome.blocked.empty()   ? outcome.blocked
                    : !outcome.vacuous.empty() ? outcome.vacuous
                                               : "there was nothing to check";
  }
  result.resolution = outcome.resolution;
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
                           {.kind = "unexpected_pass",
                            .message = "a known failure now passes: " + known->reason,
                            .hint = "remove the declaration"});
  }
}

}  // namespace

Result run(const Case& checked, const std::string& engine, const std::string& contract,
           const RunOptions& options) {
  const Contract& chosen = contract_named(contract);
  const auto start = std::chrono::steady_clock::now();
  const bool counts_fallbacks = checked.framework && checked.framework->take_fallbacks;
  if (counts_fallbacks) checked.framework->take_fallbacks();

  Result result{.case_name = checked.name, .engine = engine, .contract = contract, .seed = options.seed};
  std::int64_t evaluations = 0;
  try {
    const Trials trials = trials_of(checked, engine, options, ledger);
    std::vector<KnownFailure> known = trials.at(0).declared.known_failures;
    // A misspelt contract would otherwise declare nothing, in silence.
    for (const KnownFailure& failure : known) contract_named(failure.contract);
    known.insert(known.end(), options.known_failures.begin(), options.known_failures.end());
    conclude(result, check_with_workarounds(chosen, trials), options.strict);
    apply_known_failures(result, known);
  } catch (const Unsupported& lack) {
    result.status = Status::skipped;
    result.reason = lack.what();
  } catch (const LayerError& error) {
    result.status = Status::error;
    result.reason = error.what();
  }
  result.evaluations = evaluations;
  if (counts_fallbacks) result.fallbacks = checked.framework->take_fallbacks();
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace gradgate
