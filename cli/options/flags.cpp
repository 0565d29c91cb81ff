#include "cli/options/flags.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>

namespace gradgate {
namespace {

using Words = std::vector<std::string>;
using enum Command;
using enum Flag::Replay;
constexpr bool recorded = true;

Words split_at_commas(const Words& values) {
  Words words;
  for (const std::string& value : values) {
    for (const auto part : std::views::split(value, ',')) {
      const std::string word(part.begin(), part.end());
      const std::size_t first = word.find_first_not_of(' ');
      if (first == std::string::npos)
        throw std::invalid_argument("expected names with one comma between them");
      words.push_back(word.substr(first, word.find_last_not_of(' ') + 1 - first));
    }
  }
  return words;
}

void set_parameters(Settings& settings, const Words& values) {
  for (const std::string& value : values) {
    const std::size_t equals = value.find('=');
    if (equals == 0 || equals == std::string::npos) throw std::invalid_argument("expected NAME=VALUE");
    settings.parameters[value.substr(0, equals)] = value.substr(equals + 1);
  }
}

std::vector<Flag> selection_flags() {
  return {
      {"--filter",
       "GLOB",
       "Only cases whose name matches; may be repeated",
       {check, list},
       [](Settings& s, const Words& v) { s.selection.filters = v; }},
      {"--tag",
       "A,B",
       "Only cases with one of these tags",
       {check, list},
       [](Settings& s, const Words& v) { s.selection.tags = split_at_commas(v); }},
      {"--skip-tag",
       "A,B",
       "Leave out cases with one of these tags",
       {check, list},
       [](Settings& s, const Words& v) { s.selection.skip_tags = split_at_commas(v); }},
      {"--set",
       "NAME=VALUE",
       "Give the case functions this keyword argument; may be repeated",
       {check},
       set_parameters,
       drops,
       recorded},
      {"--engine",
       "A,B",
       "Engines to run on; see `gradgate engines`",
       {check},
       [](Settings& s, const Words& v) { s.selection.engines = split_at_commas(v); }},
      {"--parts",
       "",
       "Check each distinct submodule, with the inputs that it gets in the model",
       {check, list},
       [](Settings& s, const Words&) { s.workers.variables["GRADGATE_PARTS"] = "1"; },
       repeats,
       recorded},
      {"--contract",
       "A,B",
       "Contracts to check; by default all but the opt-in ones",
       {check},
       [](Settings& s, const Words& v) {
         s.selection.contracts = split_at_commas(v);
         std::ranges::for_each(s.selection.contracts, require_contract);
       }},
      // Read before any other flag is applied, since they override it.
      {rerun_flag,
       "REPORT",
       "Only what was red in this JSON report",
       {check},
       [](Settings&, const Words&) {}},
      {"--shard",
       "I/N",
       "Only the Ith of N parts, counting from 1",
       {check, list},
       [](Settings& s, const Words& v) { s.shard = parse_shard(v.back()); }},
  };
}

std::vector<Flag> verdict_flags() {
  return {
      {"--seed",
       "N",
       "The seed (default 0)",
       {check},
       [](Settings& s, const Words& v) { s.seed = parse_whole_number(v.back()); }},
      {"--seeds",
       "N",
       "Repeat everything under N seeds, counting up from --seed",
       {check},
       [](Settings& s, const Words& v) { s.seeds = checked_count(parse_whole_number(v.back())); }},
      {"--strict",
       "",
       "Turn every warning into a failure",
       {check},
       [](Settings& s, const Words&) { s.strict = true; },
       repeats},
      {"--resolution",
       "R",
       "Make a pass that is coarser than this relative error inconclusive",
       {check},
       [](Settings& s, const Words& v) { s.resolution = checked_resolution(parse_number(v.back())); },
       repeats,
       recorded},
      {"--samples",
       "N",
       "How many points of each sweep to run",
       {check},
       [](Settings& s, const Words& v) { s.samples = checked_count(parse_whole_number(v.back())); },
       repeats,
       recorded},
      {"--effort",
       "N",
       "Look N times as far for sizes, values and points of a sweep",
       {check},
       [](Settings& s, const Words& v) { s.effort = checked_count(parse_whole_number(v.back())); },
       repeats,
       recorded},
      {"--no-flush",
       "",
       "Do not flush caches after writing weights",
       {check},
       [](Settings& s, const Words&) { s.flush = false; },
       repeats},
      {"--baseline",
       "FILE",
       "Fail only on what got worse since this JSON report",
       {check, merge},
       [](Settings& s, const Words& v) { s.baseline = v.back(); }},
      {"--accept",
       "GLOB",
       "Write the results of the matching cases to the baseline; may be repeated",
       {check, merge},
       [](Settings& s, const Words& v) { s.accept = v; }},
      {"--coverage",
       "PACKAGE",
       "List this Python package's layer classes that have no case",
       {check, list},
       [](Settings& s, const Words& v) { s.coverage.packages = split_at_commas(v); }},
      {"--coverage-list",
       "FILE",
       "The same for the classes named in this file, one on each line",
       {check, list},
       [](Settings& s, const Words& v) { s.coverage.lists = v; }},
      {"--require-coverage",
       "",
       "Fail if a layer class has no case",
       {check, list},
       [](Settings& s, const Words&) { s.coverage.required = true; }},
  };
}

std::vector<Flag> report_flags() {
  return {
      {"--json",
       "FILE",
       "Write JSON",
       {check, list, merge},
       [](Settings& s, const Words& v) { s.reports.json = v.back(); }},
      {"--junit",
       "FILE",
       "Write JUnit XML",
       {check, merge},
       [](Settings& s, const Words& v) { s.reports.junit = v.back(); }},
      {"--html",
       "FILE",
       "Write one self-contained page",
       {check, merge},
       [](Settings& s, const Words& v) { s.reports.html = v.back(); }},
      {"--explain",
       "",
       "Print every finding, what was not measured, and the step ladder behind each verdict",
       {check, merge},
       [](Settings& s, const Words&) { s.explain = true; }},
      {"--show-output",
       "",
       "Pass on what layers print, to stderr",
       {check, list, engines},
       [](Settings& s, const Words&) { s.workers.show_output = true; }},
  };
}

std::vector<Flag> worker_flags() {
  return {
      {"--jobs",
       "N",
       "Worker processes, which share the cores (default: one for each core)",
       {check, list},
       [](Settings& s, const Words& v) { s.workers.jobs = checked_count(parse_whole_number(v.back())); }},
      {"--timeout",
       "SECONDS",
       "The limit for one result, without start-up (default 300)",
       {check, list},
       [](Settings& s, const Words& v) { s.workers.timeout = checked_timeout(parse_number(v.back())); },
       repeats},
      {"--memory-limit",
       "SIZE",
       "The limit for one worker's resident memory, such as 4G",
       {check, list},
       [](Settings& s, const Words& v) { s.workers.memory_limit = parse_memory_size(v.back()); },
       repeats},
      {"--device",
       "DEVICE",
       "The GPU to use, by number or part of its name",
       {check, engines},
       [](Settings& s, const Words& v) { s.workers.device = v.back(); },
       repeats},
      {"--load",
       "A,B",
       "Python modules or libraries to load first, such as a torch backend",
       {check, list, engines},
       [](Settings& s, const Words& v) { s.workers.variables["GRADGATE_LOAD"] = v.back(); },
       repeats,
       recorded},
      {"--sanitize",
       "",
       "Run plugins under AddressSanitizer",
       {check, list},
       [](Settings& s, const Words&) { s.workers.variables["GRADGATE_SANITIZE"] = "1"; },
       repeats,
       recorded},
      {"--python",
       "PROGRAM",
       "The interpreter for Python targets",
       {check, list, engines, scaffold},
       [](Settings& s, const Words& v) { s.workers.python = v.back(); },
       repeats},
      // Read before any other flag is applied, since they override it.
      {config_flag,
       "FILE",
       "Defaults and known failures (default: the nearest gradgate.json, here or above)",
       {check, list, engines},
       [](Settings&, const Words&) {},
       repeats},
  };
}

}  // namespace

std::vector<Flag> flags() {
  std::vector<Flag> all;
  for (const auto& group : {selection_flags(), verdict_flags(), report_flags(), worker_flags()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace gradgate
