// The one table from evidence to verdict. Nothing else sets a result's status or a finding's severity.
//
// A disagreement or a throw is a failure unless a row here, or in exemptions.def, says otherwise.
#pragma once

#include <gradgate/detail/declarations.h>

#include <functional>

#include "harness/verdict/evidence.h"

namespace gradgate {

/// A circumstance that makes a finding milder than its kind. A contract that sees it sets Finding::exemption.
struct Exemption {
  std::string_view name;
  Severity severity;

  operator std::string() const { return std::string(name); }
};

namespace exemptions {
#define GRADGATE_EXEMPTION(name, severity, when) inline constexpr Exemption name{#name, Severity::severity};
#include "harness/verdict/exemptions.def"
#undef GRADGATE_EXEMPTION
}  // namespace exemptions

/// By its exemption if it has one, and otherwise by its kind.
Severity severity_of(const Finding& finding);
inline bool is_failure(const Finding& finding) { return severity_of(finding) == Severity::failure; }

/// Whether the table makes a failure or an error of it.
bool counts_against(const Thrown& thrown);
/// Whether an input may be held constant to avoid it. A backward of the layer's own that throws lacks a part.
bool may_refuse_an_input(const LayerError& error);
/// Adds what the table makes of it: a failure, an error, or something that was not measured.
void enter_throw(Outcome& outcome, const Thrown& thrown);
/// The same for a point at which the process was lost. See LostPoint.
void enter_loss(Outcome& outcome, const std::string& situation, const std::string& cause, Chooser chooser,
                bool exhausted);

/// Throws std::invalid_argument for a kind that does not exist.
void require_expectable(const std::string& kind);
/// Applies the case's expected warnings, which map kinds to reasons. `conclude` does so too.
void apply_expectations(Outcome& outcome, const std::map<std::string, std::string>& expected);

struct VerdictOptions {
  bool strict = false;  ///< Every warning is a failure.
  /// The case's declarations, of any contract. One that outlives its fault would hide the next, so it fails.
  std::vector<detail::KnownFailure> known_failures;
  std::map<std::string, std::string> expected_warnings;
};

/// Moves the evidence into the result: the findings with their severities, the figures and what was not
/// measured. Then decides.
void conclude(Result& result, Outcome outcome, const VerdictOptions& options = {});

/// Adds findings to a result that has been concluded, as a baseline does. `decide` must follow.
void add_findings(Result& result, std::vector<Finding> findings, bool strict);

/// Sets the status and the reason from the result's own findings and the rest of `grounds`. The first of
/// these that holds decides:
///
///     whatever went wrong is declared     known_failure
///     a failure                           fail
///     an error                            error
///     something undecided                 inconclusive
///     another contract's fault            skipped, or known_failure if that fault is declared
///     something agreed                    pass
///     otherwise                           skipped
void decide(Result& result, const Outcome& grounds);

/// Applies an exemption that only other results can show. A result that is left with no failure passes.
void exempt(Result& result, Exemption exemption, const std::function<bool(const Finding&)>& applies);

/// Of several results, the one with the largest speaks for them all.
int gravity(Status status);

/// Whether it fails only because a known failure does not show.
bool passes_unexpectedly(const Result& result);

}  // namespace gradgate
