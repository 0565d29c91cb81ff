#include "cli/options/rerun.h"

#include <algorithm>

#include "cli/options/flags.h"
#include "reports/gate/stored_report.h"
#include "reports/selection.h"
#include "reports/target_name.h"

namespace gradgate {
namespace {

/// Against a baseline, a failure that it holds is not red.
std::set<ResultKey> red_results(const Report& report) {
  std::set<ResultKey> red;
  if (!report.baseline) {
    for (const Result& result : report.results) {
      if (is_failure(result.status) || result.status == Status::inconclusive)
        red.insert({result.case_name, result.engine, result.contract, result.seed});
    }
    return red;
  }
  const auto add = [&](const Change& change) {
    red.insert({change.case_name, change.engine, change.contract, change.seed});
  };
  std::ranges::for_each(report.baseline->newly_unverified, add);
  for (const ChangeGroup& group : change_groups(*report.baseline)) {
    for (const Change& change : group.changes) {
      if (change.blocks) add(change);
    }
  }
  return red;
}

void add_once(std::vector<std::string>& words, const std::string& word) {
  if (!contains(words, word)) words.push_back(word);
}

/// Those of the report's targets that may hold a red case. Where a case is missing, that is any of them.
std::vector<std::string> targets_of(const std::set<ResultKey>& red, const Report& report) {
  std::set<std::string> names;
  for (const ResultKey& key : red) names.insert(key.case_name);
  std::set<std::string> files;
  for (const CaseRecord& record : report.cases) {
    if (names.erase(record.name) > 0) files.insert(record.target);
  }
  std::vector<std::string> targets = report.selection.targets;
  if (names.empty())
    std::erase_if(targets, [&](const std::string& word) { return !files.contains(TargetName(word).file); });
  return targets;
}

}  // namespace

std::map<std::string, std::vector<std::string>> select_rerun(const std::string& path, Settings& settings) {
  Report report = read_report("report", path);
  find_targets(report, path);
  settings.rerun_report = path;
  settings.rerun = red_results(report);
  Selection selection{.targets = targets_of(settings.rerun, report)};
  if (selection.targets.empty()) selection.targets = settings.selection.targets;
  for (const ResultKey& key : settings.rerun) {
    add_once(selection.filters, exact_filter(key.case_name));
    add_once(selection.engines, key.engine);
    add_once(selection.contracts, key.contract);
  }
  settings.selection = std::move(selection);
  settings.targets_are_configured = false;
  settings.coverage = {};
  settings.seed = report.seed;
  settings.seeds = report.seeds;
  // A report is data, so it may give only the flags that reports record.
  std::map<std::string, std::vector<std::string>> flags;
  for (const Flag& flag : gradgate::flags()) {
    if (flag.recorded && report.flags.contains(flag.name)) flags[flag.name] = report.flags.at(flag.name);
  }
  if (report.strict) flags["--strict"];
  if (!report.flush) flags["--no-flush"];
  if (report.baseline && !report.baseline->file.empty()) flags["--baseline"] = {report.baseline->file};
  return flags;
}

}  // namespace gradgate
