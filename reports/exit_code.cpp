#include "reports/exit_code.h"

#include <algorithm>

namespace gradgate {
namespace {

ExitCode judge_changes(const BaselineChanges& comparison) {
  for (const ChangeGroup& group : change_groups(comparison)) {
    if (std::ranges::any_of(group.changes, &Change::blocks)) return exit_failed;
  }
  return comparison.newly_unverified.empty() ? exit_verified : exit_inconclusive;
}

}  // namespace

ExitCode exit_code_of(const Report& report) {
  const auto counts = count_statuses(report.results);
  ExitCode code = counts.at(Status::inconclusive) > 0 ? exit_inconclusive : exit_verified;
  if (counts.at(Status::fail) + counts.at(Status::error) > 0) code = exit_failed;
  if (report.baseline) code = judge_changes(*report.baseline);
  if (report.coverage && report.coverage->blocks()) code = exit_failed;
  // A small selection can leave a shard empty; the merged report is judged in its place.
  const bool empty_shard = report.shard && report.results.empty();
  // A baseline can excuse an error, but an error measures nothing.
  const bool measured =
      counts.at(Status::pass) + counts.at(Status::known_failure) + counts.at(Status::fail) > 0;
  return code == exit_verified && !measured && !empty_shard ? exit_inconclusive : code;
}

bool is_green(std::span<const Result> results) {
  return exit_code_of({.results = {results.begin(), results.end()}}) == exit_verified;
}

}  // namespace gradgate
