#include "cli/plan/schedule.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <stdexcept>

#include "cli/terminal.h"
#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "reports/selection.h"
#include "runner/runner.h"
#include "runner/worker/installation.h"

namespace gradgate {
namespace {

void require_known_engines(const std::vector<RemoteCase>& cases, const Settings& settings) {
  std::vector<std::string> known;
  for (const RemoteCase& each : cases) {
    for (const std::string& engine : each.engines()) {
      if (!contains(known, engine)) known.push_back(engine);
    }
  }
  for (const std::string& engine : settings.selection.engines) {
    if (contains(known, engine)) continue;
    const bool python = std::ranges::any_of(
        cases, [](const RemoteCase& each) { return each.target.worker == python_worker; });
    throw std::runtime_error(
        "unknown engine " + in_quotes(engine) + "; the engines of these targets are " + listed(known) +
        (python ? "\nA PyTorch backend of your own must be loaded first, with --load MODULE." : ""));
  }
}

/// The other default contracts are about layers, and say nothing of a bare operator.
std::vector<std::string> named_contracts(const RemoteCase& remote, const Settings& settings) {
  if (settings.selection.contracts.empty() && remote.target.name.file == operators_target)
    return {"gradient", "parity"};
  return settings.selection.contracts;
}

void require_known_parameters(const std::vector<RemoteCase>& cases, const Parameters& given) {
  std::set<std::string> known;
  for (const RemoteCase& each : cases) {
    for (const std::string& engine : each.engines())
      known.insert(each.on(engine).stand_in.parameters.begin(), each.on(engine).stand_in.parameters.end());
  }
  for (const auto& [name, value] : given) {
    if (known.contains(name) || is_search_choice(name)) continue;
    throw std::runtime_error(
        "--set: no selected case has the parameter " + in_quotes(name) +
        (known.empty() ? "" : "; they have " + listed(std::vector(known.begin(), known.end()))));
  }
}

std::vector<std::string> default_engines(const RemoteCase& remote) {
  std::vector<std::string> engines = remote.stand_in.framework->engines;
  engines.resize(remote.stand_in.framework->default_engines);
  for (const RemoteCase& namesake : remote.namesakes)
    std::ranges::copy(default_engines(namesake), std::back_inserter(engines));
  return engines;
}

/// With targets of several kinds, each takes those of the named engines that it has.
std::vector<std::string> engines_for(const RemoteCase& remote, std::vector<std::string> named) {
  const std::vector<std::string> known = remote.engines();
  if (named.empty()) {
    if (!is_built_in(remote.target.name.file)) return default_engines(remote);
    named = bundled_engines;
    named.insert(named.begin(), host_engine);
  }
  std::erase_if(named, [&](const std::string& engine) { return !contains(known, engine); });
  return named;
}

EngineRecord available_engine(const Framework& framework, const std::string& engine) {
  const EngineInfo info = framework.describe(engine);
  if (info.unavailable.empty()) return {engine, info.device, info.driver};
  std::vector<std::string> others = framework.engines;
  std::erase_if(others,
                [&](const std::string& other) { return !framework.describe(other).unavailable.empty(); });
  throw std::runtime_error(
      "the engine " + in_quotes(engine) + " is unavailable: " + info.unavailable +
      (others.empty() ? "" : "\nThe choices for --engine here are " + listed(others) + "."));
}

PlannedCase plan_case(const RemoteCase& remote, const std::vector<std::string>& engines,
                      const Settings& settings, const std::vector<std::string>& called_for = {}) {
  PlannedCase planned{&remote};
  for (const ConfiguredFailure& known : settings.known_failures) {
    if (matches(known.cases, remote.name())) planned.known_failures.push_back(known.failure);
  }
  std::set<std::pair<std::string, std::string>> seen;
  for (const std::string& engine : engines) {
    const Case& stand_in = remote.on(engine).stand_in;
    Parameters parameters = settings.parameters;
    std::erase_if(parameters, [&](const auto& given) {
      return !contains(stand_in.parameters, given.first) && !is_search_choice(given.first);
    });
    for (const PlanEntry& entry : plan(stand_in, {engine}, named_contracts(remote, settings), called_for)) {
      if (!seen.emplace(entry.engine, entry.contract).second) continue;
      for (std::uint64_t i = 0; i < settings.seeds; ++i) {
        planned.blanks.push_back({remote.name(), entry.engine, entry.contract, settings.seed + i});
        planned.blanks.back().parameters = parameters;
      }
    }
  }
  sort_results(planned.blanks, contract_names());
  return planned;
}

std::uint64_t digest_with(std::uint64_t digest, const PlannedCase& planned) {
  std::string text = phrase("{}\n{}\n", digest, planned.remote->name());
  for (const Result& blank : planned.blanks)
    text += phrase("{} {} {}\n", blank.engine, blank.contract, blank.seed);
  for (const KnownFailure& known : planned.known_failures)
    text += known.contract + " " + listed(known.engines) + listed(known.tensors, known.tensors.size()) + "\n";
  for (const auto& [name, value] : planned.blanks.front().parameters) text += phrase("{}={}\n", name, value);
  return stable_hash(text);
}

/// Only a worker can tell, by building the case. Each shard asks about its own, so the digest leaves them
/// out.
/// Returns the cases that lost their worker.
std::set<std::size_t> add_contracts_called_for(std::vector<PlannedCase>& cases, const Settings& settings,
                                               Pool& pool) {
  std::vector<Batch> batches;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const Result& first = cases[i].blanks.front();
    const Target& target = cases[i].remote->on(first.engine).target;
    if (contains(cases[i].remote->stand_in.tags, disruptive_tag) ||
        !named_contracts(*cases[i].remote, settings).empty())
      continue;
    const Request request{action::called_for,
                          target.name.word(),
                          first.case_name,
                          first.engine,
                          "",
                          run_options(cases[i], first, settings)};
    batches.push_back({target.worker, {{i, request}}});
  }
  std::set<std::size_t> lost;
  pool.run(std::move(batches), [&](const Completion& completion) {
    if (completion.lost) lost.insert(completion.id);
    const RemoteCase& remote = *cases[completion.id].remote;
    cases[completion.id] = plan_case(remote, engines_for(remote, settings.selection.engines), settings,
                                     completion.reply.contracts);
  });
  return lost;
}

/// Tries each case once that may end its process: one of a plugin, whose failed assertions abort, or one that
/// has done so already.
void find_aborts(std::vector<PlannedCase>& cases, const std::set<std::size_t>& lost, const Settings& settings,
                 Pool& pool) {
  std::vector<std::pair<PlannedCase*, const Result*>> tried;
  std::vector<Batch> batches;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    std::map<std::pair<std::string, std::uint64_t>, int> contracts;
    for (const Result& blank : cases[i].blanks) {
      const auto& [stand_in, target, namesakes] = cases[i].remote->on(blank.engine);
      const bool suspect = lost.contains(i) || is_plugin(target.name);
      if (++contracts[{blank.engine, blank.seed}] != 2 || !suspect || contains(stand_in.tags, disruptive_tag))
        continue;
      const Request request{action::try_once,
                            target.name.word(),
                            blank.case_name,
                            blank.engine,
                            "",
                            run_options(cases[i], blank, settings)};
      batches.push_back({target.worker, {{tried.size(), request}}});
      tried.emplace_back(&cases[i], &blank);
    }
  }
  pool.run(std::move(batches), [&](const Completion& completion) {
    const auto [planned, blank] = tried[completion.id];
    if (completion.lost) planned->aborts[{blank->engine, blank->seed}] = completion.reply.error.value();
  });
}

}  // namespace

RunOptions run_options(const PlannedCase& planned, const Result& blank, const Settings& settings) {
  return {.seed = blank.seed,
          .strict = settings.strict,
          .flush = settings.flush,
          .explain = settings.explain,
          .known_failures = planned.known_failures,
          .parameters = blank.parameters,
          .resolution = settings.resolution,
          .samples = settings.samples,
          .contracts = named_contracts(*planned.remote, settings),
          .effort = static_cast<std::int64_t>(settings.effort)};
}

Schedule make_schedule(const std::vector<RemoteCase>& cases, const Settings& settings, Pool& pool) {
  require_known_engines(cases, settings);
  require_known_parameters(cases, settings.parameters);
  Schedule schedule;
  std::set<EngineRecord> used;
  std::vector<std::string> left_out;
  std::uint64_t digest = 0;
  if (settings.resolution || settings.samples)
    digest = stable_hash(phrase("{} {}", settings.resolution.value_or(0), settings.samples.value_or(0)));
  for (const RemoteCase& remote : cases) {
    const std::vector<std::string> engines = engines_for(remote, settings.selection.engines);
    for (const std::string& engine : engines)
      used.insert(available_engine(*remote.on(engine).stand_in.framework, engine));
    PlannedCase planned = engines.empty() ? PlannedCase{} : plan_case(remote, engines, settings);
    if (planned.blanks.empty()) {
      left_out.push_back(remote.name());
      continue;
    }
    digest = digest_with(digest, planned);
    if (in_shard(settings.shard, remote.name())) schedule.cases.push_back(std::move(planned));
  }
  const std::string nothing_applies =
      "none of the chosen engines and contracts applies to " + listed(left_out, 5);
  if (left_out.size() == cases.size()) throw std::runtime_error("the selection is empty: " + nothing_applies);
  if (!left_out.empty()) log_warning(nothing_applies);
  const std::set<std::size_t> lost = add_contracts_called_for(schedule.cases, settings, pool);
  find_aborts(schedule.cases, lost, settings, pool);
  schedule.engines.assign(used.begin(), used.end());
  schedule.digest = phrase("{:016x}", digest);
  return schedule;
}

}  // namespace gradgate
