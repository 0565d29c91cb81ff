#include "runner/policy.h"

#include <algorithm>
#include <array>

#include "harness/base/phrase.h"

namespace gradgate {
namespace {

/// A pass that is coarser than this carries a warning.
constexpr double coarsest_without_warning = 0.1;

void judge_resolution(Outcome& outcome, const RunOptions& options) {
  if (outcome.failed() || !outcome.verified || outcome.resolutions.empty()) return;
  const auto [dtype, coarsest] =
      *std::ranges::max_element(outcome.resolutions, {}, [](const auto& entry) { return entry.second; });
  const std::string figure =
      phrase("in {} only an error of {} would have shown", to_string(dtype), percent(coarsest));
  if (options.resolution && coarsest > *options.resolution && !outcome.undecided) {
    outcome.undecided = {Obstacle::coarser_than_asked, figure + ", "};
  } else if (coarsest > coarsest_without_warning) {
    outcome.findings.push_back(
        {.severity = Severity::warning,
         .kind = kinds::coarse,
         .message = "a coarse pass: " + figure,
         .hint = "larger tensors, a shallower layer or a float64 reference would sharpen it"});
  }
}

}  // namespace

void apply_policy(Outcome& outcome, const Declarations& declared, const RunOptions& options) {
  judge_resolution(outcome, options);
  for (Finding& finding : outcome.findings) {
    if (finding.severity != Severity::warning) continue;
    if (const auto meant = declared.expected_warnings.find(finding.kind);
        meant != declared.expected_warnings.end()) {
      finding.severity = Severity::note;
      finding.hint = "as declared: " + meant->second;
    } else if (options.strict) {
      finding.severity = Severity::failure;
    }
  }
}

}  // namespace gradgate
