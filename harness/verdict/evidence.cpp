#include "harness/verdict/evidence.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "harness/verdict/table.h"

namespace gradgate {

std::string_view to_string(Reason reason) {
  constexpr std::array names{"unsupported", "no_backward", "refused",  "threw",  "crashed", "random",
                             "rounding",    "masked",      "declared", "budget", "empty",   "blocked"};
  return names.at(static_cast<std::size_t>(reason));
}

std::string_view to_string(Owner owner) {
  constexpr std::array names{"gradient", "tape", "finite", "cache", "purity", "parity", "values"};
  return names.at(static_cast<std::size_t>(owner));
}

bool Outcome::has(Severity severity) const { return std::ranges::count(findings, severity, severity_of) > 0; }

void Outcome::resolve(Dtype dtype, double relative_error) {
  resolutions[dtype] = std::max(resolutions[dtype], relative_error);
}

std::optional<double> Outcome::resolution() const {
  std::optional<double> coarsest;
  for (const auto& [dtype, resolution] : resolutions) coarsest = std::max(coarsest.value_or(0), resolution);
  return coarsest;
}

void Outcome::absorb(Outcome other) {
  const auto known = std::ssize(findings);
  for (Finding& finding : other.findings) {
    const auto end = findings.begin() + known;
    const auto repeated = std::find_if(findings.begin(), end, [&](const Finding& earlier) {
      return earlier.exemption == finding.exemption && earlier.fingerprint == finding.fingerprint &&
             earlier.kind == finding.kind && earlier.tensor == finding.tensor &&
             (!finding.tensor.empty() || earlier.message == finding.message);
    });
    if (repeated == end) {
      findings.push_back(std::move(finding));
    } else if (finding.error && repeated->error && *finding.error > 2 * *repeated->error) {
      *repeated = std::move(finding);
    }
  }
  verified = verified || other.verified;
  if (!undecided) undecided = std::move(other.undecided);
  if (!blocked) blocked = std::move(other.blocked);
  for (NotTried& gap : other.not_tried) skip(gap.reason, std::move(gap.what), std::move(gap.detail));
  std::ranges::move(other.escaped, std::back_inserter(escaped));
  if (error.empty()) {
    error = std::move(other.error);
    point = std::move(other.point);
  }
  if (stopped.empty() || (stopped == "complete" && !other.stopped.empty()))
    stopped = std::move(other.stopped);
  if (vacuous.empty()) vacuous = std::move(other.vacuous);
  for (const auto& [dtype, resolution] : other.resolutions) resolve(dtype, resolution);
  for (const auto& [name, value] : other.measures) measures[name] = std::max(measures[name], value);
}

void Outcome::skip(Reason reason, std::string what, std::string detail) {
  if (std::ranges::count(not_tried, what, &NotTried::what) == 0)
    not_tried.push_back({reason, std::move(what), std::move(detail)});
}

Outcome not_measured(Reason reason, std::string detail) {
  return {.not_tried = {{reason, "", std::move(detail)}}};
}

}  // namespace gradgate
