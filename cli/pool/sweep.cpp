#include "cli/pool/sweep.h"

#include <map>
#include <string>
#include <utility>

#include "cli/plan/replay.h"
#include "cli/terminal.h"
#include "harness/verdict/table.h"
#include "reports/console.h"

namespace gradgate {
namespace {

/// What a job's id stands for.
struct Entry {
  std::size_t case_index;
  const Result* blank;
};

/// One batch for each case and seed: its contracts share a process, and whatever is warm in it.
std::vector<Batch> make_batches(const Schedule& schedule, const Settings& settings,
                                std::vector<Entry>& entries) {
  std::vector<Batch> batches;
  for (std::size_t i = 0; i < schedule.cases.size(); ++i) {
    const PlannedCase& planned = schedule.cases[i];
    std::map<std::pair<std::string, std::uint64_t>, Batch> own;
    for (const Result& blank : planned.blanks) {
      if (planned.aborts.contains({blank.engine, blank.seed})) continue;
      const Target& target = planned.remote->on(blank.engine).target;
      const RunOptions options = run_options(planned, blank, settings);
      const Request request{action::run,  target.name.word(), blank.case_name,
                            blank.engine, blank.contract,     options};
      Batch& batch = own.try_emplace({target.worker, blank.seed}, Batch{target.worker}).first->second;
      batch.jobs.push_back({entries.size(), request});
      entries.push_back({i, &blank});
    }
    for (auto& [key, batch] : own) batches.push_back(std::move(batch));
  }
  return batches;
}

Result result_of(Completion completion, const Result& blank) {
  if (completion.reply.result) return std::move(*completion.reply.result);
  Result result = blank;
  conclude(result, {.error = completion.reply.error.value_or("the worker sent no result")});
  result.seconds = completion.seconds;
  return result;
}

/// The first contract carries the error, and the others point to it.
std::vector<Result> aborted_results(const PlannedCase& planned) {
  std::vector<Result> results;
  std::map<std::pair<std::string, std::uint64_t>, std::string> carriers;
  for (const Result& blank : planned.blanks) {
    const auto abort = planned.aborts.find({blank.engine, blank.seed});
    if (abort == planned.aborts.end()) continue;
    const auto [carrier, first] = carriers.try_emplace(abort->first, blank.contract);
    Result& result = results.emplace_back(blank);
    const std::string pointer =
        "a plain forward and backward lose the worker; see the contract " + carrier->second;
    conclude(result, first ? Outcome{.error = abort->second} : Outcome{.vacuous = pointer});
  }
  return results;
}

}  // namespace

void sweep(const Schedule& schedule, const Settings& settings, Pool& pool,
           const std::function<void(Result&)>& review, std::vector<Result>& results) {
  std::vector<Entry> entries;
  std::vector<Batch> batches = make_batches(schedule, settings, entries);
  const ConsoleStyle style{.colour = use_colour()};
  std::size_t planned = 0;
  for (const PlannedCase& each : schedule.cases) planned += each.blanks.size();
  ProgressBar bar(planned);
  std::map<std::size_t, std::vector<Result>> unprinted;
  std::size_t next_line = 0;

  const auto record = [&](std::size_t case_index, Result ended) {
    Result& result = results.emplace_back(std::move(ended));
    result.replay =
        replay_line(result, schedule.cases[case_index].remote->on(result.engine).target.name, settings);
    review(result);
    bar.advance(is_failure(result.status));

    unprinted[case_index].push_back(result);
    while (unprinted.contains(next_line) &&
           unprinted[next_line].size() == schedule.cases[next_line].blanks.size()) {
      bar.print_above(format_case_line(unprinted[next_line], style));
      unprinted.erase(next_line++);
    }
  };
  for (std::size_t i = 0; i < schedule.cases.size(); ++i) {
    for (Result& result : aborted_results(schedule.cases[i])) record(i, std::move(result));
  }
  pool.run(std::move(batches), [&](Completion completion) {
    const auto [case_index, blank] = entries[completion.id];
    record(case_index, result_of(std::move(completion), *blank));
  });
}

}  // namespace gradgate
