#include "reports/gate/accept.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <stdexcept>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "reports/gate/baseline.h"
#include "reports/gate/fingerprints.h"
#include "reports/gate/worsening.h"
#include "reports/json.h"
#include "reports/selection.h"

namespace gradgate {
namespace {

/// The gate looks for tenfold and hundredfold changes, and further digits would differ between machines.
double rounded(double figure, int digits) {
  if (!(figure > 0) || !std::isfinite(figure)) return figure;
  return std::stod(digits > 0 ? phrase("{:.{}e}", figure, digits - 1)
                              : phrase("1e{}", std::lround(std::log10(figure))));
}

/// What the gate reads of a result.
Result trimmed(Result result) {
  Baseline::forget_review(result);
  Result kept{result.case_name, result.engine, result.contract, result.seed, result.status};
  if (result.status == Status::error) kept.reason = bare_cause(result.reason);
  for (const char* name : {"tensors", "reached", "sizes", "points", "allocated_bytes"}) {
    if (result.measures.contains(name)) kept.measures[name] = result.measures.at(name);
  }
  if (result.status == Status::pass) {
    for (const auto& [precision, figure] : result.resolutions)
      kept.resolutions[precision] = rounded(figure, 0);
    // As the first release stored it.
    if (result.resolutions.empty() && result.resolution) kept.resolution = rounded(*result.resolution, 0);
  }
  for (const Finding& found : result.findings) {
    if (found.severity == Severity::note && !found.fingerprint && !is_wrong_slope(found)) continue;
    Finding& finding = kept.findings.emplace_back(Finding{.severity = found.severity,
                                                          .tensor = found.tensor,
                                                          .kind = found.kind,
                                                          .mode = found.mode,
                                                          .stage = found.stage,
                                                          .example = found.example,
                                                          .fingerprint = found.fingerprint});
    if (found.fingerprint) finding.point = found.point;
    if (found.error) finding.error = rounded(*found.error, 1);
  }
  for (const NotMeasured& gap : result.not_measured) kept.not_measured.push_back({gap.what, gap.reason});
  // Where every point has the result's status, the count of points says the rest.
  if (std::ranges::count(result.sweep, result.status, &SweepPoint::status) < std::ssize(result.sweep)) {
    for (const SweepPoint& point : result.sweep) kept.sweep.push_back({point.parameters, point.status});
  }
  return kept;
}

bool says_nothing(const Result& result) {
  return result.status == Status::skipped && result.findings.empty() && result.not_measured.empty();
}

/// The gate holds any engine and seed against a case's first fingerprint, so one that agrees with it is not
/// stored.
void drop_repeated_fingerprints(std::vector<Result>& results) {
  const auto first = std::ranges::find_if(results, has_fingerprint);
  if (first == results.end()) return;
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): erasing moves the original.
  const Result model = *first;
  std::set<std::string> engines;
  std::erase_if(results, [&](const Result& result) {
    if (!has_fingerprint(result)) return false;
    return !engines.insert(result.engine).second ||
           (result.engine != model.engine && same_fingerprints(result, model));
  });
}

std::vector<Result> renewed(std::vector<Result> results, const std::vector<Result>& run,
                            const std::vector<Change>& missing) {
  const std::vector<Result> earlier = results;
  const auto same_check = [](const auto& one, const Result& other) {
    return one.case_name == other.case_name && one.engine == other.engine && one.contract == other.contract;
  };
  std::erase_if(results, [&](const Result& old) {
    return std::ranges::any_of(missing, [&](const Change& gone) { return same_check(gone, old); }) ||
           std::ranges::any_of(run, [&](const Result& now) {
             return same_check(now, old) && (now.seed == old.seed || has_fingerprint(old));
           });
  });
  for (const Result& now : run) {
    // Another machine rounds differently, which is no reason for a line to change.
    const auto same = std::ranges::find_if(
        earlier, [&](const Result& old) { return same_check(now, old) && same_fingerprints(now, old); });
    results.push_back(same != earlier.end() ? *same : trimmed(now));
  }
  return results;
}

std::map<std::string, std::vector<Result>> by_case(const std::vector<Result>& results) {
  std::map<std::string, std::vector<Result>> groups;
  for (const Result& result : results) groups[result.case_name].push_back(result);
  return groups;
}

/// BaselineReach must know the engines and contracts that only a flag brought in.
void note_named(std::vector<std::string>& named, const std::vector<std::string>& by_the_run,
                const std::vector<Result>& earlier, std::string Result::* field) {
  for (const std::string& name : by_the_run) {
    if (!contains(named, name) && std::ranges::count(earlier, name, field) == 0) named.push_back(name);
  }
}

std::vector<std::string> matching_cases(const Report& run, const std::vector<std::string>& globs) {
  std::set<std::string> names;
  for (const Result& result : run.results) names.insert(result.case_name);
  for (const Change& change : run.baseline->missing) names.insert(change.case_name);
  std::vector<std::string> matching(names.begin(), names.end());
  for (const std::string& glob : globs) {
    if (std::ranges::none_of(names, [&](const std::string& name) { return matches(glob, name); })) {
      throw std::runtime_error("--accept " + in_quotes(glob) +
                               " matches no case of this run, so the baseline is " +
                               "unchanged; the cases are " + listed(matching));
    }
  }
  std::erase_if(matching, [&](const std::string& name) {
    return std::ranges::none_of(globs, [&](const std::string& glob) { return matches(glob, name); });
  });
  return matching;
}

}  // namespace

Acceptance accept(const Report& run, Report earlier, const std::vector<std::string>& globs,
                  const std::vector<std::string>& contracts) {
  Acceptance made{.baseline = {.earlier_release = earlier.earlier_release}};
  Report& baseline = made.baseline;
  baseline.selection = {.engines = earlier.selection.engines, .contracts = earlier.selection.contracts};
  note_named(baseline.selection.engines, run.selection.engines, earlier.results, &Result::engine);
  note_named(baseline.selection.contracts, run.selection.contracts, earlier.results, &Result::contract);

  std::map<std::string, CaseRecord> records;
  for (const CaseRecord& record : earlier.cases) records[record.name] = record;
  std::ranges::transform(earlier.results, earlier.results.begin(), trimmed);
  auto stored = by_case(earlier.results);
  auto present = by_case(run.results);
  const auto tidy = [&](std::vector<Result>& results) {
    std::erase_if(results, says_nothing);
    sort_results(results, contracts);
    drop_repeated_fingerprints(results);
  };
  for (auto& [name, results] : stored) tidy(results);

  std::set<std::string> whole;  // The cases of which no earlier result is left.
  for (const std::string& name : matching_cases(run, globs)) {
    const bool is_new = stored[name].empty();
    const std::string before = to_json(Report{.results = stored[name]});
    stored[name] = renewed(std::move(stored[name]), present[name], run.baseline->missing);
    if (stored[name].size() == present[name].size()) whole.insert(name);
    tidy(stored[name]);
    if (to_json(Report{.results = stored[name]}) != before)
      (is_new ? made.added : stored[name].empty() ? made.removed : made.updated).push_back(name);
    if (const auto record = std::ranges::find(run.cases, name, &CaseRecord::name); record != run.cases.end())
      records[name] = *record;
  }

  std::vector<std::string> current;  // The cases that this release measured.
  bool all_renewed = true;
  for (auto& [name, results] : stored) {
    if (results.empty()) continue;
    baseline.cases.push_back(records.contains(name) ? records.at(name) : CaseRecord{name});
    std::ranges::move(results, std::back_inserter(baseline.results));
    all_renewed = all_renewed && whole.contains(name);
    const bool was_current = !earlier.earlier_release || contains(earlier.earlier_release->renewed, name);
    if (whole.contains(name) ? !run.earlier_release : was_current) current.push_back(name);
  }
  if (!baseline.earlier_release) baseline.earlier_release = run.earlier_release;
  if (baseline.earlier_release) baseline.earlier_release->renewed = current;
  if (current.size() == baseline.cases.size()) baseline.earlier_release.reset();
  baseline.versions = all_renewed ? run.versions : earlier.versions;
  baseline.versions.insert(run.versions.begin(), run.versions.end());
  return made;
}

}  // namespace gradgate
