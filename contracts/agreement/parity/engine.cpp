// An engine matches the float64 reference within its own type's measured rounding.
#include <algorithm>
#include <cmath>

#include "contracts/agreement/parity/parts.h"
#include "contracts/gradients/gradients.h"
#include "harness/base/phrase.h"
#include "harness/slopes/survey.h"
#include "harness/state/jitter.h"
#include "harness/subject/errors.h"

namespace gradgate {
namespace {

/// What rounding alone does: how far the reference moves under a nudge, and its own error in the narrow type.
RoundingSamples rounding_of(Rig& wide, double epsilon) {
  return [&wide, epsilon] {
    std::vector<Observation> samples = nudged(wide, [&] { return observe(wide); }, epsilon)();
    try {
      Rig narrow = settled(wide.trial(), Twin::host);
      narrow.adopt(wide);
      samples.push_back(observe(narrow));
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): a reference may exist in float64 only.
    }
    return samples;
  };
}

Comparison compare_at_point(Outcome& outcome, Rig& wide, Rig& shipped) {
  shipped.adopt(wide);
  Observation expected = observe(wide);
  Observation actual = observe(shipped);
  // A reference written apart from the kernel may name its outputs in its own way.
  for (std::size_t i = 0; i < std::min(expected.size(), actual.size()); ++i) {
    if (expected[i].quantity == Quantity::output && actual[i].quantity == Quantity::output)
      actual[i].name = expected[i].name;
  }
  return expect_same(outcome, expected, actual, rounding_of(wide, epsilon_of(shipped)));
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
  // Rounding can put the two on different sides of a kink, at one point or even two.
  constexpr int points = 3;
  std::vector<Difference> lasting;
  for (int point = 0; point < points; ++point) {
    jitter(wide, first_point(trial).fork(point), point == 0 ? Reach{} : short_reach);
    Outcome agreement;
    const Comparison comparison = compare_at_point(agreement, wide, shipped);
    if (comparison.same()) return agreement;
    lasting = comparison.differences;
  }

  if (std::ranges::none_of(lasting,
                           [](const Difference& difference) { return std::isfinite(difference.error); })) {
    Trial on_reference = trial;
    on_reference.engine = host_engine;

    if (check_finite({on_reference}).failed()) {
      return {.blocked = Blocked{Owner::finite, "the reference is not finite in this precision either"}};
    }
  }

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
