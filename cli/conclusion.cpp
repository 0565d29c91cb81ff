#include "cli/conclusion.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>
#include <vector>

#include "cli/options/config.h"
#include "cli/terminal.h"
#include "harness/base/os/files.h"
#include "reports/console.h"
#include "reports/html.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "reports/target_name.h"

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

/// Why no report may take this path's place; empty if one may.
std::string objection(const std::string& path, const Settings& settings,
                      std::span<const std::string> shards) {
  // As in `gradgate check --json layers.py`.
  if (path.ends_with(".py") || path.ends_with(".so") || is_manifest(path) ||
      std::filesystem::path(path).filename() == default_config)
    return "is named like one of gradgate's inputs";
  const auto is_it = [&](const std::string& input) { return same_file(path, input); };
  if (is_it(settings.baseline) ||
      (!settings.accept.empty() && destination_of(path) == destination_of(settings.baseline)))
    return "is the baseline that judges it; to renew the baseline, use --accept";
  if (is_it(settings.config) || std::ranges::any_of(settings.coverage.lists, is_it) ||
      std::ranges::any_of(shards, is_it))
    return "is one of this command's inputs";
  return "";
}

}  // namespace

bool same_file(const std::string& one, const std::string& other) {
  std::error_code missing;
  return std::filesystem::is_regular_file(one, missing) && std::filesystem::equivalent(one, other, missing);
}

void require_report_paths(const Settings& settings, std::span<const std::string> shards) {
  std::set<std::filesystem::path> seen;
  for (const auto& [path, render] : report_files(settings.reports)) {
    // One whole report may be rewritten as itself.
    const bool in_place = shards.size() == 1 && path == settings.reports.json;
    if (const std::string why = objection(path, settings, shards.first(in_place ? 0 : shards.size()));
        !why.empty())
      throw std::runtime_error("will not write a report to " + in_quotes(path) + ", which " + why);
    require_writable(path);
    if (!std::filesystem::is_other(path) && !seen.insert(destination_of(path)).second)
      throw std::runtime_error("two reports would be written to " + in_quotes(path));
  }
}

void discard_reports(const Settings& settings) {
  for (const auto& [path, render] : report_files(settings.reports)) {
    std::error_code refused_later;
    if (std::filesystem::is_regular_file(path, refused_later) && !is_stream(path) &&
        objection(path, settings, {}).empty())
      std::filesystem::remove(destination_of(path), refused_later);
  }
}

ExitCode conclude(const Report& report, const Settings& settings) {
  const ConsoleStyle style{.colour = use_colour(), .explain = settings.explain};
  print(format_results(report.results, style));
  if (report.baseline) print(format_comparison(*report.baseline, style));
  if (report.coverage) print(format_coverage(*report.coverage, style));

  ExitCode code = exit_code_of(report);
  if (code == exit_inconclusive && count_statuses(report.results).at(Status::inconclusive) == 0)
    log_warning("nothing was verified");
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
