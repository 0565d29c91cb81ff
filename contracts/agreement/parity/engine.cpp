// An engine matches the float64 reference within its own type's measured rounding.
#include <algorithm>
#include <cmath>

#include "contracts/agreement/parity/parts.h"
#include "harness/base/phrase.h"
#include "harness/compare/repeats.h"
#include "harness/compare/twins.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"

namespace gradgate {
namespace {

/// What rounding alone does: how far the float64 build moves under a nudge, and the host's own noise in the
/// narrow type. The host counts only if it has no bias of its own, since it may share the engine's fault.
RoundingSamples rounding_of(Rig& wide, double epsilon) {
  return [&wide, epsilon] {
    std::vector<Observation> samples = nudged(wide, [&] { return observe(wide); }, epsilon)();
    try {
      Rig narrow = settled(wide.trial(), Twin::host);
      const Twins twins = compare_twins(wide, narrow);
      if (twins.outputs_agree() && std::ranges::none_of(twins.gradients, &TwinTensor::departs))
        samples.push_back(observe(narrow));
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): the host may have float64 only.
    }
    return samples;
  };
}

/// Returns the differences that no declared tolerance covers.
std::vector<Difference> compare_at_point(Outcome& outcome, Rig& wide, Rig& shipped, double reach = 1) {
  shipped.adopt(wide);
  const Observation expected = observe(wide);
  std::vector<Difference> differences =
      expect_same(outcome, expected, observe(shipped), rounding_of(wide, reach * epsilon_of(shipped)))
          .differences;
  std::erase_if(differences, [&](const Difference& difference) {
    const double tolerance = shipped.trial().tolerance_of({.name = difference.name});
    if (!(difference.relative.value_or(INFINITY) <= tolerance)) return false;
    outcome.verified = true;
    outcome.resolve(shipped.precision(), tolerance);
    return true;
  });
  return differences;
}

/// The first operator that departs from the reference when both get the same arguments.
std::optional<OperatorError> first_departure(Rig& shipped) {
  const std::vector<Values> upstream = random_upstream(shipped.forward(), shipped.trial().key());
  OperatorAudit* audit = shipped.subject().operator_audit();
  if (audit == nullptr) return std::nullopt;
  const std::vector<OperatorError> errors = audit->audit_operators(shipped.trial().pass(), upstream);
  const auto first = std::ranges::find_if(errors, [&](const OperatorError& found) {
    return !(found.error <= rounding_allowance(epsilon_of(shipped)));
  });
  return first == errors.end() ? std::nullopt : std::optional(*first);
}

}  // namespace

Outcome compare_engine(Rig& wide, Rig& shipped) {
  const Trial& trial = shipped.trial();
  std::vector<Difference> lasting;
  Outcome agreement;
  const Repetition repetition = repeat_nearby([&](int point) {
    jitter(wide, first_point(trial).fork(point), point == 0 ? Reach{} : short_reach);
    agreement = {};
    const std::vector<Difference> differences = compare_at_point(agreement, wide, shipped);
    if (differences.empty()) return AtPoint::agrees;
    lasting = differences;
    Outcome unused;
    return compare_at_point(unused, wide, shipped, kink_reach).empty() ? AtPoint::explained
                                                                       : AtPoint::differs;
  });
  if (repetition == Repetition::agreed) return agreement;
  if (repetition == Repetition::intermittent)
    return {.undecided = Undecided{Obstacle::intermittent, lasting.front().description + "; "}};
  const auto is_finite = [](const Difference& difference) {
    return std::isfinite(difference.error) || !difference.index;
  };
  if (!trial.vouched && std::ranges::none_of(lasting, is_finite))
    return {.blocked = Blocked{Owner::finite, lasting.front().description, Blocked::Otherwise::resume}};

  const std::optional<OperatorError> culprit = first_departure(shipped);
  const std::string hint =
      culprit ? phrase("the first operator to depart is {}, in the {} pass, by {:.2g} of its largest value",
                       culprit->name, culprit->backward ? "backward" : "forward", culprit->error)
              : "look for a coarse approximation, a wrong border, or a long sum in a narrow type";
  Outcome outcome;
  for (const Difference& difference : lasting) {
    Finding finding = about(difference, kinds::mismatch, "differs from the float64 reference", hint);
    if (culprit) {
      finding.stage = culprit->name;
      finding.follows = !outcome.findings.empty();
    }
    outcome.findings.push_back(std::move(finding));
  }
  return outcome;
}

}  // namespace gradgate
