#include "cli/gate/conclusion.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <vector>

#include "cli/options/config.h"
#include "cli/os/files.h"
#include "cli/os/terminal.h"
#include "reports/console.h"
#include "reports/html.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "worker/installation.h"

namespace gradgate {
namespace {

struct ReportFile {
  std::string path;
  std::string (*render)(const Report&);
};

std::vector<ReportFile> report_files(const ReportPaths& paths) {
  std::vector<ReportFile> files{{paths.json, to_json}, {paths.junit, to_junit}, {paths.html, to_html}};
  std::erase_if(files, [](const ReportFile& file) { return file.path.empty(); });
  return files;
}

ExitCode judge_changes(const BaselineChanges& comparison) {
  for (const ChangeGroup& group : change_groups(comparison)) {
    if (std::ranges::any_of(group.changes, &Change::blocks)) return exit_failed;
  }
  return comparison.newly_unverified.empty() ? exit_verified : exit_inconclusive;
}

}  // namespace

void require_report_paths(const ReportPaths& paths) {
  std::set<std::filesystem::path> seen;
  for (const auto& [path, render] : report_files(paths)) {
    // As in `gradgate check --json layers.py`.
    if (path.ends_with(".py") || path.ends_with(".so") || is_manifest(path) ||
        std::filesystem::path(path).filename() == default_config) {
      throw std::runtime_error("will not write a report to " + in_quotes(path) +
                               ", which is named like one of gradgate's inputs");
    }
    require_writable(path);
    if (!std::filesystem::is_other(path) &&
        !seen.insert(std::filesystem::weakly_canonical(std::filesystem::absolute(path))).second) {
      throw std::runtime_error("two reports would be written to " + in_quotes(path));
    }
  }
}

ExitCode exit_code_of(const Report& report) {
  const auto counts = count_statuses(report.results);
  ExitCode code = counts.at(Status::inconclusive) > 0 ? exit_inconclusive : exit_verified;
  if (counts.at(Status::fail) + counts.at(Status::error) > 0) code = exit_failed;
  if (report.baseline) code = judge_changes(*report.baseline);
  if (report.coverage && report.coverage->blocks()) code = exit_failed;
  // A small selection can leave a shard empty; the merged report is judged in its place.
  const bool empty_shard = report.shard && report.results.empty();
  const bool all_skipped = counts.at(Status::skipped) == report.results.size() && !empty_shard;
  return code == exit_verified && all_skipped ? exit_inconclusive : code;
}

ExitCode conclude(const Report& report, const Settings& settings) {
  const ConsoleStyle style{.colour = use_colour(), .explain = settings.explain};
  print(format_results(report.results, style));
  if (report.baseline) print(format_comparison(*report.baseline, style));
  if (report.coverage) print(format_coverage(*report.coverage, style));

  ExitCode code = exit_code_of(report);
  for (const auto& [path, render] : report_files(settings.reports)) {
    try {
      write_atomically(path, render(report));
    } catch (const std::runtime_error& error) {
      log_error(error.what());
      code = exit_cannot_run;
    }
  }
  return code;
}

}  // namespace gradgate
