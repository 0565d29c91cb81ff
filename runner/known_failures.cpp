#include "runner/known_failures.h"

#include <algorithm>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/kinds.h"

namespace gradgate {
namespace {

bool excuses(const KnownFailure& known, const Finding& finding) {
  return known.tensors.empty() || std::ranges::count(known.tensors, finding.tensor) > 0;
}

}  // namespace

void apply_known_failures(Result& result, std::vector<KnownFailure> known) {
  std::erase_if(known, [&](const KnownFailure& failure) { return failure.contract != result.contract; });
  if (known.empty()) return;
  if (result.status == Status::pass) {
    result.status = Status::fail;
    result.findings.insert(result.findings.begin(),
                           {.kind = kinds::unexpected_pass,
                            .message = "a known failure now passes: " + known.front().reason,
                            .hint = "remove the declaration"});
    return;
  }
  if (result.status != Status::fail) return;
  const auto old = std::ranges::stable_partition(result.findings, [&](const Finding& finding) {
    return finding.severity == Severity::failure &&
           std::ranges::none_of(known, [&](const KnownFailure& each) { return excuses(each, finding); });
  });
  if (old.begin() == result.findings.begin()) {
    result.status = Status::known_failure;
    result.reason = known.front().reason;
    return;
  }
  std::vector<std::string> declared;
  for (const KnownFailure& each : known)
    declared.insert(declared.end(), each.tensors.begin(), each.tensors.end());
  result.findings.front().message += phrase(" (the known failure covers only {})", listed(declared));
}

}  // namespace gradgate
