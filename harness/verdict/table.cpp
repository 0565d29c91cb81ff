#include "harness/verdict/table.h"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "harness/base/phrase.h"
#include "harness/base/text.h"

namespace gradgate {
namespace {

constexpr auto every_exemption = std::to_array<Exemption>({
#define GRADGATE_EXEMPTION(name, severity, when) exemptions::name,
#include "harness/verdict/exemptions.def"
#undef GRADGATE_EXEMPTION
});

enum class Becomes { failure, error, not_measured, nothing };

struct ThrowRow {
  std::optional<Chooser> chooser;
  std::optional<Phase> phase;
  std::optional<Raised> raised;
  Becomes becomes;
  Reason reason = Reason::threw;
};

constexpr auto any = std::nullopt;

// The first row that fits decides.
// clang-format off
constexpr auto throw_rows = std::to_array<ThrowRow>({
    {Chooser::user,       Phase::backward, Raised::unsupported, Becomes::not_measured, Reason::no_backward},
    {any,                 any,             Raised::unsupported, Becomes::not_measured, Reason::unsupported},
    {Chooser::own_rule,   any,             any,                 Becomes::failure},
    {Chooser::user,       Phase::backward, any,                 Becomes::failure},
    {Chooser::user,       any,             any,                 Becomes::error},
    {Chooser::variation,  any,             Raised::on_purpose,  Becomes::not_measured, Reason::refused},
    {Chooser::variation,  any,             any,                 Becomes::error},
    {Chooser::misuse,     any,             Raised::on_purpose,  Becomes::nothing},
    {Chooser::misuse,     Phase::backward, Raised::by_accident, Becomes::failure},
    {Chooser::option,     any,             Raised::by_accident, Becomes::failure},
    {Chooser::gradgate,   Phase::backward, Raised::by_accident, Becomes::failure},
    {any,                 any,             Raised::by_accident, Becomes::not_measured, Reason::threw},
    {any,                 any,             any,                 Becomes::not_measured, Reason::refused},
});
// clang-format on

const ThrowRow& row_for(const Thrown& thrown) {
  return *std::ranges::find_if(throw_rows, [&](const ThrowRow& row) {
    return row.chooser.value_or(thrown.chooser) == thrown.chooser &&
           row.phase.value_or(thrown.error.phase) == thrown.error.phase &&
           row.raised.value_or(thrown.error.raised) == thrown.error.raised;
  });
}

/// Failures that correct code may mean, and so a case may declare as expected warnings.
constexpr std::array expectable_failures{
    kinds::inert,           kinds::infinite,       kinds::layout, kinds::nan,     kinds::needs_input_gradient,
    kinds::outside_bracket, kinds::random_in_eval, kinds::range,  kinds::dropped, kinds::stuck};

/// A case may also expect what keeps a result from a verdict. It is then listed as not measured.
constexpr std::array<std::pair<std::string_view, Obstacle>, 2> expectable_obstacles{
    {{"coarse", Obstacle::precision}, {"unverified", Obstacle::no_gradient}}};
/// That the mode which the layer was not built in throws.
constexpr std::string_view other_mode_throws = "unchecked";
/// Stored manifests may name these. What they stood for is listed as not measured, which needs no excuse.
constexpr std::array<std::string_view, 3> upgraded_kinds{"passed_over", "refused", "unvalidated"};

std::string in_situation(const std::string& situation, const std::string& text) {
  return situation.empty() ? text : situation + ", " + text;
}

bool has_failure(const Result& result) {
  return std::ranges::count(result.findings, Severity::failure, &Finding::severity) > 0;
}

/// A declaration excuses only the tensors that it names.
void apply_known_failures(Result& result, std::vector<detail::KnownFailure> known) {
  std::erase_if(known, [&](const auto& failure) { return failure.contract != result.contract; });
  if (known.empty()) return;
  if (result.status == Status::pass) {
    add_findings(result,
                 {{.kind = kinds::unexpected_pass,
                   .message = "a known failure now passes: " + known.front().reason,
                   .hint = "remove the declaration"}},
                 /*strict=*/false);
    return decide(result, {});
  }
  if (result.status != Status::fail) return;
  const auto excused = std::ranges::stable_partition(result.findings, [&](const Finding& finding) {
    return finding.severity == Severity::failure && std::ranges::none_of(known, [&](const auto& each) {
             return each.tensors.empty() || std::ranges::count(each.tensors, finding.tensor) > 0;
           });
  });
  if (excused.begin() == result.findings.begin()) return decide(result, {.known = known.front().reason});
  std::vector<std::string> declared;
  for (const auto& each : known) declared.insert(declared.end(), each.tensors.begin(), each.tensors.end());
  result.findings.front().message += phrase(" (the known failure covers only {})", listed(declared));
}

}  // namespace

Severity severity_of(const Finding& finding) {
  const auto exemption = std::ranges::find(every_exemption, finding.exemption, &Exemption::name);
  if (exemption != every_exemption.end()) return exemption->severity;
  const Kind* kind = kind_named(finding.kind);
  return kind != nullptr ? kind->severity : Severity::failure;
}

bool counts_against(const Thrown& thrown) {
  const Becomes becomes = row_for(thrown).becomes;
  return becomes == Becomes::failure || becomes == Becomes::error;
}

bool may_refuse_an_input(const LayerError& error) {
  return dynamic_cast<const Refusal*>(&error) != nullptr ||
         (error.phase != Phase::backward && error.raised == Raised::on_purpose);
}

void enter_throw(Outcome& outcome, const Thrown& thrown) {
  const ThrowRow& row = row_for(thrown);
  if (row.becomes == Becomes::nothing) return;
  if (row.becomes == Becomes::not_measured)
    return outcome.skip(row.reason, thrown.situation, thrown.error.what());
  if (row.becomes == Becomes::error)
    return outcome.absorb({.error = in_situation(thrown.situation, thrown.error.what())});
  Finding failure = thrown.place;
  if (failure.kind.empty()) failure.kind = kinds::throws;
  // One backward that throws in every mode and example is one failure.
  const std::string situation = thrown.chooser == Chooser::user ? "" : thrown.situation;
  const Phase phase = thrown.error.phase;
  const std::string lead = phase == Phase::backward  ? "the forward runs, and the backward throws: "
                           : phase == Phase::forward ? "the layer throws: "
                                                     : "";
  failure.message = in_situation(situation, lead + thrown.error.what());
  outcome.absorb({.findings = {std::move(failure)}});
}

void enter_loss(Outcome& outcome, const std::string& situation, const std::string& cause, Chooser chooser,
                bool exhausted) {
  if (exhausted && chooser != Chooser::user) {
    outcome.undecided = {Obstacle::exhausted,
                         in_situation(situation, cause.substr(0, cause.find('\n'))) + "; "};
  } else if (chooser == Chooser::guess) {
    outcome.skip(Reason::crashed, situation, cause.substr(0, cause.find('\n')));
  } else {
    outcome.absorb({.error = in_situation(situation, cause)});
  }
}

void require_expectable(const std::string& kind) {
  std::vector<std::string> choices{std::string(other_mode_throws)};
  for (const auto& [name, obstacle] : expectable_obstacles) choices.emplace_back(name);
  for (const Kind& known : every_kind) {
    if (known.severity == Severity::warning ||
        std::ranges::count(expectable_failures, known.name, &Kind::name) > 0)
      choices.push_back(known);
  }
  if (kind_named(kind) != nullptr ||
      std::ranges::count(choices, kind) + std::ranges::count(upgraded_kinds, kind) > 0)
    return;
  std::ranges::sort(choices);
  throw std::invalid_argument(
      phrase("expected_warning names the kind {}, which does not exist; choose from {}", in_quotes(kind),
             listed(choices)));
}

void apply_expectations(Outcome& outcome, const std::map<std::string, std::string>& expected) {
  // One mode or example may lack a gradient, as a detector's eval mode does. All of them may not.
  const auto none = std::ranges::find(outcome.not_tried, Reason::no_backward, &NotTried::reason);
  if (outcome.needs_gradient && !outcome.verified && !outcome.undecided && none != outcome.not_tried.end())
    outcome.undecided = {Obstacle::no_gradient, none->detail + ": "};
  for (Finding& finding : outcome.findings) {
    const bool expectable = severity_of(finding) == Severity::warning ||
                            std::ranges::count(expectable_failures, finding.kind, &Kind::name) > 0;
    if (!expectable || !expected.contains(finding.kind)) continue;
    finding.exemption = exemptions::declared;
    finding.hint = "as declared: " + expected.at(finding.kind);
  }
  for (const auto& [kind, obstacle] : expectable_obstacles) {
    if (!outcome.undecided || outcome.undecided->obstacle != obstacle ||
        !expected.contains(std::string(kind)))
      continue;
    outcome.skip(Reason::declared, "some gradients", outcome.undecided->reason());
    outcome.undecided.reset();
    outcome.needs_gradient = false;
  }
  for (Thrown& thrown : outcome.escaped) {
    if (thrown.chooser == Chooser::variation && expected.contains(std::string(other_mode_throws)))
      thrown.error.raised = Raised::on_purpose;
  }
}

void conclude(Result& result, Outcome outcome, const VerdictOptions& options) {
  apply_expectations(outcome, options.expected_warnings);
  if (outcome.failed() && !outcome.error.empty())
    outcome.findings.push_back({.kind = kinds::throws, .message = outcome.error});
  result.findings.clear();
  add_findings(result, std::move(outcome.findings), options.strict);
  decide(result, outcome);

  if (outcome.blocked) outcome.skip(Reason::blocked, "", outcome.blocked->fault);
  // A contract that measured nothing is one thing that was not measured, in however many trials.
  if (result.status == Status::skipped && !outcome.verified && !outcome.not_tried.empty()) {
    outcome.not_tried.erase(outcome.not_tried.begin() + 1, outcome.not_tried.end());
    outcome.not_tried.front().what.clear();
  }
  for (NotTried& gap : outcome.not_tried) {
    result.not_measured.push_back({gap.what.empty() ? "the contract " + result.contract : std::move(gap.what),
                                   std::string(to_string(gap.reason)), std::move(gap.detail)});
  }
  for (const auto& [dtype, resolution] : outcome.resolutions)
    result.resolutions[std::string(to_string(dtype))] = resolution;
  result.resolution = outcome.resolution();
  result.measures = std::move(outcome.measures);
  if (result.status != Status::pass) result.measures.erase("tensors");
  result.stopped = std::move(outcome.stopped);
  if (result.status == Status::error) result.parameters.merge(outcome.point);
  apply_known_failures(result, options.known_failures);
}

void add_findings(Result& result, std::vector<Finding> findings, bool strict) {
  for (Finding& finding : findings) {
    finding.severity = severity_of(finding);
    if (strict && finding.severity == Severity::warning) finding.severity = Severity::failure;
    result.findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(result.findings, {}, &Finding::severity);
}

void decide(Result& result, const Outcome& grounds) {
  const auto end_as = [&](Status status, std::string reason) {
    result.status = status;
    result.reason = std::move(reason);
  };
  if (grounds.known) return end_as(Status::known_failure, *grounds.known);
  if (has_failure(result)) return end_as(Status::fail, "");
  if (!grounds.error.empty()) return end_as(Status::error, grounds.error);
  if (grounds.undecided) return end_as(Status::inconclusive, grounds.undecided->reason());
  if (const std::optional<Blocked>& blocked = grounds.blocked) {
    const std::string reason = phrase("{}; see the contract {}", blocked->fault, to_string(blocked->owner));
    if (!blocked->known) return end_as(Status::skipped, reason);
    return end_as(Status::known_failure, reason + ", which is known to fail: " + *blocked->known);
  }
  if (grounds.verified) return end_as(Status::pass, "");
  end_as(Status::skipped, !grounds.not_tried.empty() ? grounds.not_tried.front().detail
                          : !grounds.vacuous.empty() ? grounds.vacuous
                                                     : "there was nothing to check");
}

void exempt(Result& result, Exemption exemption, const std::function<bool(const Finding&)>& applies) {
  if (!has_failure(result)) return;
  for (Finding& finding : result.findings) {
    if (finding.severity != Severity::failure || !applies(finding)) continue;
    finding.exemption = exemption;
    finding.severity = exemption.severity;
  }
  std::ranges::stable_sort(result.findings, {}, &Finding::severity);
  if (!has_failure(result)) decide(result, {.verified = true});
}

int gravity(Status status) {
  constexpr std::array order{Status::skipped,      Status::pass,  Status::known_failure,
                             Status::inconclusive, Status::error, Status::fail};
  return static_cast<int>(std::ranges::find(order, status) - order.begin());
}

bool passes_unexpectedly(const Result& result) {
  return result.status == Status::fail && kinds::unexpected_pass == result.findings.front().kind;
}

}  // namespace gradgate
