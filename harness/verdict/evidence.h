// What a contract reports. It says what agreed, disagreed, threw or was not tried, and decides no status:
// that is the job of table.h.
#pragma once

#include <gradgate/result.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/subject/errors.h"
#include "harness/subject/kinds.h"
#include "harness/subject/slot.h"
#include "harness/verdict/obstacle.h"

namespace gradgate {

/// Why something was not measured.
enum class Reason {
  unsupported,  ///< The subject or the engine cannot do it.
  no_backward,  ///< The same, of a backward whose forward ran. Or no output is floating.
  refused,      ///< The layer or its framework threw on purpose, or would not take these inputs.
  threw,        ///< The forward threw, in a situation that gradgate chose.
  crashed,      ///< The process was lost at inputs that may not fit each other.
  random,       ///< Two runs draw different numbers.
  rounding,     ///< Rounding or noise hides it.
  masked,       ///< The outputs are masks, or claim no gradient.
  declared,     ///< The case says that it is meant to differ.
  budget,       ///< It would cost too much.
  empty,        ///< This example or mode has nothing to measure, and another has.
  blocked,      ///< A fault that another contract reports is in the way.
};
std::string_view to_string(Reason reason);

struct NotTried {
  Reason reason;
  std::string what;  ///< It holds no figure that may change between runs. Empty for all of a trial.
  std::string detail;
};

/// Who chose the situation in which the layer threw.
enum class Chooser {
  user,  ///< An example, a swept value, or what a declaration promises.
  /// The same in the mode that the layer was not built in, or a combination of swept values as it is built.
  variation,
  gradgate,  ///< Another size, value, layout, route or neighbour.
  misuse,    ///< What autograd may refuse, such as a change of an output in place.
  own_rule,  ///< A rule of the user's is run, as for batching, tangents or resuming; or an option they named.
  option,    ///< Another value of a constructor's keyword, or another setting of an optimiser.
  guess,     ///< Lengths that may have had to agree, or an option that may ask for other inputs.
};

struct Thrown {
  LayerError error;
  Chooser chooser = Chooser::gradgate;
  std::string situation;  ///< Such as "when output[1] is not used". It also names what was not measured.
  Finding place;          ///< The kind, hint, mode and example that a failure would have.
};

/// The contracts whose faults get in the way of others.
enum class Owner { gradient, tape, finite, cache, purity, parity, values };
std::string_view to_string(Owner owner);

/// What looks like another contract's fault keeps this one from measuring all that it promises. The runner
/// asks that contract, so the evidence is never dropped unseen.
struct Blocked {
  /// What holds if the owner finds nothing.
  enum class Otherwise {
    inconclusive,
    not_measured,  ///< The evidence was a quick look, which the owner's full one overrules.
    resume,        ///< The contract runs again, with Trial::vouched.
  };
  Owner owner;
  std::string fault;
  Otherwise otherwise = Otherwise::inconclusive;
  std::optional<std::string> known;  ///< The reason, if the case declares the fault.
};

struct Undecided {
  Obstacle obstacle;
  std::string lead;  ///< Such as "up.weight: ".

  std::string reason() const { return lead + std::string(describe(obstacle)); }
};

struct Outcome {
  /// What disagreed, and notes. A contract sets no severity: it follows from the kind and the exemption.
  std::vector<Finding> findings;
  bool verified = false;  ///< Something was measured and agreed.
  std::optional<Undecided> undecided;
  std::optional<Blocked> blocked;
  std::string vacuous;  ///< Why the contract does not apply.
  /// For each precision that was measured, the smallest relative error that would have shown.
  std::map<Dtype, double> resolutions;
  std::map<std::string, double> measures;
  std::vector<NotTried> not_tried;
  /// What ended a whole trial. Another contract may own it, so the runner takes it to the table.
  std::vector<Thrown> escaped;
  std::string error;                         ///< Set by the table.
  std::string stopped;                       ///< Why a search ended.
  std::map<std::string, std::string> point;  ///< The choices of the search that lead to `error`.
  bool needs_gradient = false;               ///< It is undecided if it can measure no gradient at all.
  std::optional<std::string> known;          ///< The reason, if whatever went wrong is declared.

  bool has(Severity severity) const;
  bool failed() const { return has(Severity::failure); }
  /// Keeps the coarsest resolution.
  void resolve(Dtype dtype, double relative_error);
  /// The coarsest of all.
  std::optional<double> resolution() const;
  /// Findings that repeat earlier ones are dropped. Of two measures, the larger stays.
  void absorb(Outcome other);
  void skip(Reason reason, std::string what, std::string detail);
};

/// An outcome that measured nothing of its trial.
Outcome not_measured(Reason reason, std::string detail);

}  // namespace gradgate
