#include "reports/upgrade.h"

#include <algorithm>
#include <charconv>

namespace gradgate {
namespace {

/// Revision 1 is that of gradgate 0.1.
EarlierRelease first_release() {
  return {.first_failure_only = true,
          .contracts = {"gradient", "subgradient", "tape", "finite", "surface", "clone", "serialize", "cache",
                        "purity", "parity", "residency", "training", "allocation", "memory", "second_order",
                        "forward_mode", "pipeline"},
          .warnings = {"fallback", "inert", "infinite", "layout", "nan", "needs_input_gradient",
                       "outside_bracket", "stale", "unchecked"}};
}

/// Revision 2 is that of gradgate 0.2.
EarlierRelease second_release() {
  EarlierRelease release = first_release();
  release.first_failure_only = false;
  release.contracts.insert(release.contracts.end(),
                           {"context", "shapes", "batch", "causality", "padding", "incremental", "sharded"});
  release.warnings.insert(
      release.warnings.end(),
      {"coarse", "detached", "drift", "form", "passed_over", "random_in_eval", "range", "recomputed",
       "refused", "subgroup_size", "unsearched", "unvalidated", "unverified"});
  return release;
}

/// Both releases wrote " (example 2 of 3)" into the message.
void move_example_to_its_field(Finding& finding) {
  constexpr std::string_view lead = " (example ";
  std::string& message = finding.message;
  const std::size_t start = message.rfind(lead);
  const std::size_t end = message.find(')', start);
  if (end == std::string::npos) return;
  std::int64_t example = 0;
  const char* const rest = std::from_chars(&message[start + lead.size()], &message[end], example).ptr;
  if (example < 1 || !std::string_view(rest).starts_with(" of ")) return;
  finding.example = example;
  message.erase(start, end + 1 - start);
}

/// The first release gave the size of an error only on its ladder.
void take_error_from_ladder(Finding& finding) {
  if (finding.severity == Severity::failure && !finding.error && !finding.ladder.empty())
    finding.error = std::ranges::min(finding.ladder, {}, &Rung::uncertainty).error;
}

template <class T>
T field_or(const Json& stored, const char* key, T otherwise) {
  return stored.contains(key) ? codec::decode_inside<T>(key, stored.at(key), UnknownKeys::ignore) : otherwise;
}

}  // namespace

void upgrade_report(Report& report, const Json& stored) {
  const int revision = field_or(stored, "revision", 1);
  if (revision > 2) return;
  EarlierRelease& release = report.earlier_release.emplace(revision < 2 ? first_release() : second_release());
  // Their manuals allowed a baseline that is trimmed to statuses.
  if (std::ranges::none_of(stored.at("results"),
                           [](const Json& each) { return each.contains("findings"); })) {
    release.first_failure_only = true;
    release.warnings.clear();
  }
  report.strict = report.strict || field_or(stored, "strict_all", false);
  for (Result& result : report.results) {
    for (Finding& finding : result.findings) {
      move_example_to_its_field(finding);
      if (revision < 2) take_error_from_ladder(finding);
    }
  }
}

void upgrade_config(Json& config) {
  if (config.is_object() && config.contains("strict") && config["strict"] == "all") config["strict"] = true;
}

}  // namespace gradgate
