// The one table from evidence to verdict.
//
// A disagreement or a throw is a failure unless a named row here says otherwise. To add a row, add with it a
// correct case that needs it, and a planted fault that it must not excuse (tests/contracts/test_rows.py).
#pragma once

#include "contracts/support/evidence.h"

namespace gradgate {

/// A circumstance that makes a finding milder than its kind. A contract that sees it sets Finding::exemption.
struct Exemption {
  std::string_view name;
  Severity severity;

  operator std::string() const { return std::string(name); }
};

namespace exemptions {
/// `inert`: other parameters train, so this one may serve another configuration.
inline constexpr Exemption others_train{"others_train", Severity::warning};
/// `inert`: neither the values nor the shape of an input matter, which a shared signature may call for.
inline constexpr Exemption unused_input{"unused_input", Severity::warning};
/// `inert`: an input has no slope, but may be given for its shape or be compared with a threshold.
inline constexpr Exemption flat_input{"flat_input", Severity::note};
/// `dropped`: a submodule returns the result, and its caller wants only another part.
inline constexpr Exemption by_wrapper{"by_wrapper", Severity::warning};
/// `ignored_option`: gradgate chose the option and its values, and the case promised nothing of them.
inline constexpr Exemption guessed_option{"guessed_option", Severity::warning};
/// `needs_input_gradient`: PyTorch warns of this too.
inline constexpr Exemption reentrant_checkpoint{"reentrant_checkpoint", Severity::warning};
/// `random_in_eval`: the layer samples, and no dropout is active.
inline constexpr Exemption not_dropout{"not_dropout", Severity::warning};
/// `outside_bracket`: kinks that cancel, as in relu(x) - relu(-x), do this to a correct automatic backward.
inline constexpr Exemption automatic_backward{"automatic_backward", Severity::warning};
/// `outside_bracket`: the one-sided slopes differ, so there is no derivative to be wrong about.
inline constexpr Exemption on_kink{"on_kink", Severity::warning};
/// `stale`: the case's own flush cures it.
inline constexpr Exemption declared_flush{"declared_flush", Severity::note};
/// A wrong slope with no hand-written backward to blame, beside a cut that `tape` reports.
inline constexpr Exemption behind_cut{"behind_cut", Severity::note};
/// `nan`: at zeros, equal inputs or an empty group the outputs are NaN in float64 too.
inline constexpr Exemption undefined_in_float64{"undefined_in_float64", Severity::warning};
/// `range`, `nan`, `infinite`: at values that gradgate chose, float16 or values past 200 overflow correct
/// code.
inline constexpr Exemption extreme_values{"extreme_values", Severity::warning};
/// `range`: float64 is missing or NaN too, so the values may lie outside the layer's domain.
inline constexpr Exemption no_float64{"no_float64", Severity::warning};
/// `nan`, `infinite`: at values that gradgate chose, in the gradient of a floating input of whole numbers.
/// That is a target or a mask, and nobody trains on its gradient.
inline constexpr Exemption of_labels{"of_labels", Severity::note};
/// The case declares the kind as an expected warning.
inline constexpr Exemption declared{"declared", Severity::note};
}  // namespace exemptions

/// By its exemption if it has one, and otherwise by its kind.
Severity severity_of(const Finding& finding);
inline bool is_failure(const Finding& finding) { return severity_of(finding) == Severity::failure; }

/// Whether the table makes a failure or an error of it.
bool counts_against(const Thrown& thrown);
/// Adds what the table makes of it: a failure, an error, or something that was not measured.
void enter_throw(Outcome& outcome, const Thrown& thrown);
/// The same for a point at which the process was lost. See LostPoint.
void enter_loss(Outcome& outcome, const std::string& situation, const std::string& cause, Chooser chooser,
                bool exhausted);

/// Throws std::invalid_argument for a kind that does not exist.
void require_expectable(const std::string& kind);
/// Applies the case's expected warnings, which map kinds to reasons.
void apply_expectations(Outcome& outcome, const std::map<std::string, std::string>& expected);

struct VerdictOptions {
  bool strict = false;          ///< Every warning is a failure.
  bool needs_gradient = false;  ///< The case is inconclusive if this contract can measure no gradient.
};

/// Sets the status, the reason, the findings with their severities, and what was not measured. The first of
/// these that holds decides:
///
///     a failure                                   fail
///     an error                                    error
///     something undecided                         inconclusive
///     something agreed, and nothing was blocked   pass
///     otherwise                                   skipped
void conclude(Result& result, Outcome outcome, const VerdictOptions& options);

}  // namespace gradgate
