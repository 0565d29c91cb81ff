#include "cli/commands.h"

#include <algorithm>
#include <optional>
#include <set>

#include "cli/conclusion.h"
#include "cli/gate.h"
#include "cli/plan/coverage.h"
#include "cli/plan/inventory.h"
#include "cli/plan/schedule.h"
#include "cli/pool/sweep.h"
#include "cli/terminal.h"
#include "harness/base/os/files.h"
#include "harness/base/os/interrupt.h"
#include "harness/base/phrase.h"
#include "reports/console.h"
#include "reports/findings.h"
#include "reports/gate/merge.h"
#include "reports/gate/stored_report.h"
#include "reports/json.h"
#include "reports/selection.h"
#include "runner/runner.h"
#include "runner/worker/installation.h"

namespace gradgate {
namespace {

void warn_of_default_target(const Settings& settings) {
  if (!settings.selection.targets.empty()) return;
  log_warning(phrase("no target was named, and {}, so these are gradgate's own layers and none of yours",
                     settings.config.empty() ? "no gradgate.json was found here or above"
                                             : in_quotes(settings.config) + " has no targets"));
}

Report blank_report(const Settings& settings) {
  Report report{.seed = settings.seed,
                .seeds = settings.seeds,
                .strict = settings.strict,
                .flush = settings.flush,
                .versions = versions_of({}),
                .selection = settings.selection,
                .shard = settings.shard,
                .flags = settings.recorded_flags};
  report.selection.targets.clear();
  return report;
}

/// Of the files in folders, only those that have cases count as targets.
void record_targets(Selection& selection, const std::vector<Target>& targets,
                    const std::vector<RemoteCase>& cases) {
  std::set<std::string> with_cases;
  for (const RemoteCase& each : cases) with_cases.insert(each.target.name.word());
  for (const Target& target : targets) {
    if (target.named || with_cases.contains(target.name.word()))
      selection.targets.push_back(target.name.word());
    if (!target.folder.empty() && !contains(selection.folders, target.folder))
      selection.folders.push_back(target.folder);
  }
}

std::vector<RemoteCase> select(std::vector<RemoteCase> cases, const Selection& selection) {
  std::vector<CaseRecord> records(cases.size());
  std::ranges::transform(cases, records.begin(), &RemoteCase::record);
  require_matches(selection, records);
  std::erase_if(cases, [&](const RemoteCase& each) { return !selects(selection, each.record()); });
  return cases;
}

/// A case that was red may since have been deleted.
std::vector<RemoteCase> select_red(std::vector<RemoteCase> cases, const Selection& selection,
                                   const Settings& settings) {
  std::set<std::string> gone;
  for (const ResultKey& red : settings.rerun) gone.insert(red.case_name);
  std::erase_if(cases, [&](const RemoteCase& each) {
    return gone.erase(each.name()) == 0 || !selects(selection, each.record());
  });
  if (!gone.empty())
    log_warning("--rerun: the targets do not have " + listed(std::vector(gone.begin(), gone.end())));
  if (cases.empty()) throw std::runtime_error("--rerun: the selection has none of the cases that were red");
  return cases;
}

void keep_only_red(Schedule& schedule, const Settings& settings) {
  for (PlannedCase& planned : schedule.cases) {
    std::erase_if(planned.blanks, [&](const Result& blank) {
      return !settings.rerun.contains({blank.case_name, blank.engine, blank.contract, blank.seed});
    });
  }
  std::erase_if(schedule.cases, [](const PlannedCase& planned) { return planned.blanks.empty(); });
}

void warn_of_idle_known_failures(const std::vector<RemoteCase>& inventory, const Settings& settings) {
  for (const ConfiguredFailure& known : settings.known_failures) {
    if (std::ranges::none_of(inventory,
                             [&](const RemoteCase& each) { return matches(known.cases, each.name()); })) {
      log_warning("the configuration's known failure of " + in_quotes(known.cases) + " matches no case");
    }
  }
}

/// Fills in the report as it goes, so that what is known survives an interruption.
void fill_report(Report& report, const std::vector<Target>& targets, const Settings& settings,
                 const Gate& gate) {
  Pool pool(settings.workers);
  const std::vector<RemoteCase> inventory = list_cases(targets, pool);
  record_targets(report.selection, targets, inventory);
  const std::vector<RemoteCase> selected = settings.rerun.empty()
                                               ? select(inventory, report.selection)
                                               : select_red(inventory, report.selection, settings);
  if (settings.targets_are_configured) warn_of_idle_known_failures(inventory, settings);
  Schedule schedule = make_schedule(selected, settings, pool);
  if (!settings.rerun.empty()) keep_only_red(schedule, settings);
  report.versions = versions_of(selected);
  report.engines = schedule.engines;
  report.plan = schedule.digest;
  report.planned = 0;
  for (const PlannedCase& planned : schedule.cases) {
    report.cases.push_back(planned.remote->record());
    *report.planned += planned.blanks.size();
  }
  report.coverage = measure_coverage(inventory, settings.coverage, pool);
  const auto review = [&](Result& result) { gate.review(result, report); };
  sweep(schedule, settings, pool, review, report.results);
}

/// A baseline that cannot be written does not cost the reports.
ExitCode judge_and_conclude(Report& report, Gate& gate, const Settings& settings) {
  try {
    gate.judge(report);
  } catch (const std::runtime_error&) {
    conclude(report, settings);
    throw;
  }
  const ExitCode code = conclude(report, settings);
  gate.offer_to_accept(report);
  return code;
}

std::string describe(const EngineInfo& engine) {
  constexpr std::size_t indent = 11;
  std::string text = engine.device.empty() ? "available" : engine.device;
  if (!engine.driver.empty()) text += " (" + engine.driver + ")";
  if (!engine.unavailable.empty()) text = "unavailable: " + engine.unavailable;
  const bool offers_a_choice = engine.devices.size() > (engine.unavailable.empty() ? 1 : 0);
  for (std::size_t i = 0; offers_a_choice && i < engine.devices.size(); ++i) {
    text += phrase("\n--device {}: {}", i, engine.devices[i]);
  }
  return phrase("{:<{}} {}\n", printable_line(engine.name), indent - 1, hanging(text, indent));
}

}  // namespace

int run_check(const Settings& settings) {
  if (!settings.rerun_report.empty() && settings.rerun.empty()) {
    log_warning("nothing was red in " + in_quotes(settings.rerun_report) +
                ", so nothing was run or verified");
    return exit_inconclusive;
  }
  require_report_paths(settings);
  Gate gate(settings);
  const std::vector<Target> targets = resolve_targets(settings.selection.targets);
  warn_of_default_target(settings);
  Report report = blank_report(settings);
  defer_interrupts();
  std::optional<Interrupted> interruption;
  try {
    fill_report(report, targets, settings, gate);
  } catch (const Interrupted& caught) {
    interruption = caught;
    report.complete = false;
  }
  sort_results(report.results, contract_names());
  print("\n");
  const ExitCode code =
      report.complete ? judge_and_conclude(report, gate, settings) : conclude(report, settings);
  if (interruption) throw Interrupted(*interruption);
  return code;
}

int run_list(const Settings& settings) {
  require_report_paths(settings);
  const std::vector<Target> targets = resolve_targets(settings.selection.targets);
  Report report = blank_report(settings);
  defer_interrupts();
  Pool pool(settings.workers);
  const std::vector<RemoteCase> inventory = list_cases(targets, pool);
  record_targets(report.selection, targets, inventory);
  const std::vector<RemoteCase> selected = select(inventory, report.selection);
  report.coverage = measure_coverage(inventory, settings.coverage, pool);
  for (const RemoteCase& each : selected) {
    if (!in_shard(settings.shard, each.name())) continue;
    const CaseRecord& record = report.cases.emplace_back(each.record());
    print(printable_line(record.name) + (record.tags.empty() ? "" : "  [" + listed(record.tags) + "]") +
          "\n");
  }
  if (report.coverage) print(format_coverage(*report.coverage, {.colour = use_colour()}));
  if (!settings.reports.json.empty()) write_atomically(settings.reports.json, case_list_to_json(report));
  return report.coverage && report.coverage->blocks() ? exit_failed : exit_verified;
}

int run_engines(const Settings& settings) {
  if (settings.selection.targets.empty() && !is_installed(catalogue_target)) {
    print(
        "This installation leaves out the catalogue and the engines 'cpu' and 'vulkan' for LibTorch layers.\n"
        "Your own cases run on their framework, as 'reference'; `gradgate engines TARGET` lists their "
        "engines.\n");
    return exit_verified;
  }
  defer_interrupts();
  Pool pool(settings.workers);
  std::set<std::string> printed;
  for (const RemoteCase& each : list_cases(resolve_targets(settings.selection.targets), pool)) {
    for (const std::string& engine : each.stand_in.framework->engines) {
      const std::string text = describe(each.stand_in.framework->describe(engine));
      if (printed.insert(text).second) print(text);
    }
  }
  return exit_verified;
}

int run_merge(const std::vector<std::string>& paths, const Settings& settings) {
  require_report_paths(settings, paths);
  if (std::ranges::any_of(paths,
                          [&](const std::string& path) { return same_file(path, settings.baseline); })) {
    throw std::runtime_error("the baseline " + in_quotes(settings.baseline) +
                             " is also a report to merge, so it would be judged against itself");
  }
  Gate gate(settings);
  std::vector<ShardFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back({path, read_report("report", path)});
  Report report = merge_shards(std::move(files), contract_names());
  for (Result& result : report.results) gate.review(result, report);
  defer_interrupts();
  return judge_and_conclude(report, gate, settings);
}

}  // namespace gradgate
