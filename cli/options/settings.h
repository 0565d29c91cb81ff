// Everything that the flags and gradgate.json can say.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "harness/subject/case.h"
#include "reports/report.h"

namespace gradgate {

struct WorkerSettings {
  std::optional<unsigned> jobs;               ///< By default, the cores.
  double timeout = 300;                       ///< Seconds for one result.
  std::optional<std::uint64_t> memory_limit;  ///< Resident bytes of one worker.
  std::string python;
  std::string device;
  std::size_t devices = 0;  ///< How many of the named engines are PyTorch's own devices.
  std::string project;  ///< The folder of a configuration found above this one, for Python to import from.
  bool show_output = false;
  std::map<std::string, std::string> variables;  ///< Options that reach workers through their environment.
};

struct ReportPaths {
  std::string json;
  std::string junit;
  std::string html;
};

struct CoverageSettings {
  std::vector<std::string> packages;
  std::vector<std::string> lists;  ///< Files with the name of a class on each line.
  bool required = false;
};

struct ConfiguredFailure {
  std::string cases;  ///< A glob.
  KnownFailure failure;
};

struct ResultKey {
  std::string case_name;
  std::string engine;
  std::string contract;
  std::uint64_t seed = 0;
  auto operator<=>(const ResultKey&) const = default;
};

struct Settings {
  Selection selection;
  std::uint64_t seed = 0;
  std::uint64_t seeds = 1;
  Parameters parameters;  ///< For the cases that take them.
  bool strict = false;
  std::optional<double> resolution;
  std::optional<std::uint64_t> samples;
  std::uint64_t effort = 1;
  bool flush = true;
  bool explain = false;
  std::optional<Shard> shard;
  std::string baseline;
  std::vector<std::string> accept;  ///< Globs of the cases whose results go into the baseline.
  std::string rerun_report;
  std::set<ResultKey> rerun;  ///< What was red in it.
  std::string config;         ///< The file that these came from, if any.
  WorkerSettings workers;
  ReportPaths reports;
  CoverageSettings coverage;
  std::vector<ConfiguredFailure> known_failures;

  std::vector<std::string> words;         ///< The command line, after the program's name.
  std::vector<std::string> replay_flags;  ///< The words that a replay line must repeat.
  std::map<std::string, std::vector<std::string>> recorded_flags;  ///< See Report::flags.
  bool targets_are_configured = true;  ///< False if the command line replaced them.
  bool configuration_selects = false;  ///< So a replay line must name its case in a filter.
};

// Each of these throws std::invalid_argument, saying what it expected.
std::uint64_t parse_whole_number(const std::string& text);
double parse_number(const std::string& text);
Shard parse_shard(const std::string& text);
/// "512M", "1.5GiB"; a bare number counts MiB.
std::uint64_t parse_memory_size(const std::string& text);
std::uint64_t checked_count(std::uint64_t count);
double checked_resolution(double error);
double checked_timeout(double seconds);
void require_contract(const std::string& name);

}  // namespace gradgate
