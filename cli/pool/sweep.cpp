#include "cli/pool/sweep.h"

#include <map>

#include "cli/plan/replay.h"
#include "cli/terminal.h"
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
    const Target& target = planned.remote->target;
    const std::size_t first = batches.size();
    batches.resize(first + settings.seeds, {target.worker});
    for (const Result& blank : planned.blanks) {
      const RunOptions options = run_options(planned, blank, settings);
      const Request request{action::run,  target.name.word(), blank.case_name,
                            blank.engine, blank.contract,     options};
      batches[first + (blank.seed - settings.seed)].jobs.push_back({entries.size(), request});
      entries.push_back({i, &blank});
    }
  }
  return batches;
}

Result result_of(Completion completion, const Result& blank) {
  if (completion.reply.result) return std::move(*completion.reply.result);
  Result result = blank;
  result.status = Status::error;
  result.reason = completion.reply.error.value_or("the worker sent no result");
  result.seconds = completion.seconds;
  return result;
}

}  // namespace

void sweep(const Schedule& schedule, const Settings& settings, Pool& pool,
           const std::function<void(Result&)>& review, std::vector<Result>& results) {
  std::vector<Entry> entries;
  std::vector<Batch> batches = make_batches(schedule, settings, entries);
  const ConsoleStyle style{.colour = use_colour()};
  ProgressBar bar(entries.size());
  std::map<std::size_t, std::vector<Result>> unprinted;
  std::size_t next_line = 0;

  pool.run(std::move(batches), [&](Completion completion) {
    const auto [case_index, blank] = entries[completion.id];
    Result& result = results.emplace_back(result_of(std::move(completion), *blank));
    result.replay = replay_line(result, schedule.cases[case_index].remote->target.name, settings);
    review(result);
    bar.advance(is_failure(result.status));

    unprinted[case_index].push_back(result);
    while (unprinted.contains(next_line) &&
           unprinted[next_line].size() == schedule.cases[next_line].blanks.size()) {
      bar.print_above(format_case_line(unprinted[next_line], style));
      unprinted.erase(next_line++);
    }
  });
}

}  // namespace gradgate
