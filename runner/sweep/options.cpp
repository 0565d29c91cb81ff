#include "runner/sweep/options.h"

#include <algorithm>
#include <utility>

#include "contracts/agreement/options.h"
#include "harness/base/phrase.h"
#include "harness/base/result.h"
#include "harness/verdict/table.h"

namespace gradgate {
namespace {

/// A known failure need not show at every value, so it outranks a pass that was not expected.
int weight_of(const Result& result) {
  return passes_unexpectedly(result) ? 2 * gravity(Status::known_failure) - 1 : 2 * gravity(result.status);
}

/// Says where the findings come from.
void mark(Result& result, const std::string& name, const std::string& value, const std::string& setting) {
  for (Finding& finding : result.findings) {
    finding.point[name] = value;
    if (finding.severity != Severity::note) finding.message += phrase(" (with {})", setting);
  }
  if (result.status == Status::error || result.status == Status::inconclusive)
    result.reason = phrase("with {}, {}", setting, result.reason);
}

void merge(Result& total, Result other) {
  // A pass is replayed as the case stands.
  if (other.status == Status::pass) other.parameters = total.parameters;
  if (weight_of(other) > weight_of(total)) std::swap(total, other);
  total.evaluations += other.evaluations;
  for (const auto& [name, calls] : other.fallbacks) total.fallbacks[name] += calls;
  for (Finding& finding : other.findings) {
    const auto repeats = [&](const Finding& known) {
      return known.kind == finding.kind && known.tensor == finding.tensor;
    };
    if (finding.fingerprint ||
        (finding.severity == Severity::warning && std::ranges::none_of(total.findings, repeats)))
      total.findings.push_back(std::move(finding));
  }
  std::ranges::stable_sort(total.findings, {}, &Finding::severity);
  for (NotMeasured& gap : other.not_measured) {
    if (std::ranges::count(total.not_measured, gap.what, &NotMeasured::what) == 0)
      total.not_measured.push_back(std::move(gap));
  }
  if (total.status != Status::pass || other.status != Status::pass) return;
  total.resolution = std::max(total.resolution, other.resolution);
  for (const auto& [type, resolution] : other.resolutions)
    total.resolutions[type] = std::max(total.resolutions[type], resolution);
}

}  // namespace

void run_with_options(Result& result, const Case& checked, const std::vector<detail::Option>& declared,
                      const Parameters& set, const Parameters& defaults, const PointRunner& run) {
  const auto is_set = [&](const detail::Option& option) {
    return set.contains(parameter_for(checked, option.name));
  };
  // One option at a time: a replay that sets one runs no other.
  if (std::ranges::any_of(declared, is_set)) return;
  for (const detail::Option& option : declared) {
    const std::string name = parameter_for(checked, option.name);
    const auto swept = std::ranges::find(checked.sweep, name, &Swept::name);
    for (const std::string& value : option.values) {
      if (is_failure(result.status) && !passes_unexpectedly(result)) return;
      if (swept != checked.sweep.end() && std::ranges::count(swept->values, value) > 0) continue;
      Result at{.case_name = result.case_name,
                .engine = result.engine,
                .contract = result.contract,
                .seed = result.seed,
                .parameters = defaults};
      at.parameters[name] = value;
      run(at);
      const std::string setting = phrase("{}={}", option.name, value);
      mark(at, name, value, setting);
      if (at.status == Status::skipped && result.status != Status::skipped) {
        for (NotMeasured& gap : at.not_measured) gap.what = "with " + setting;
      }
      merge(result, std::move(at));
    }
  }
}

}  // namespace gradgate
