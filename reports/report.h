// A whole run: what was asked for, where it ran, and its results. The fields mirror docs/reports.md.
#pragma once

#include <gradgate/result.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "harness/base/result.h"

namespace gradgate {

/// What was asked for. An empty list stands for the default.
struct Selection {
  std::vector<std::string> targets;
  std::vector<std::string> filters;
  std::vector<std::string> tags;
  std::vector<std::string> skip_tags;
  std::vector<std::string> engines;
  std::vector<std::string> contracts;
  std::vector<std::string> folders;  ///< Those that were searched; `targets` has the files that were found.
};

struct Shard {
  std::uint32_t index = 1;  ///< From 1.
  std::uint32_t count = 1;
};

struct CaseRecord {
  std::string name;
  std::string target;
  std::vector<std::string> tags;
};

struct EngineRecord {
  std::string name;
  std::string device;
  std::string driver;
  auto operator<=>(const EngineRecord&) const = default;
};

/// One result, seen against the baseline.
struct Change {
  std::string case_name;
  std::string engine;
  std::string contract;
  std::uint64_t seed = 0;
  std::optional<Status> before;  ///< Empty if the baseline lacks it.
  std::optional<Status> now;     ///< Empty if this run lacks it.
  bool blocks = false;           ///< It fails the gate.
  std::string detail;            ///< What got worse, where the statuses do not tell.
};

struct BaselineChanges {
  std::vector<Change> new_failures;
  std::vector<Change> known;
  std::vector<Change> fixed;
  std::vector<Change> newly_skipped;
  std::vector<Change> newly_unverified;  ///< Now inconclusive, or passed before and now a known failure.
  std::vector<Change> missing;
  std::uint64_t unselected = 0;  ///< Results of the baseline that lie outside the selection.
  std::vector<Change> weakened;  ///< The status is the same, but something is no longer verified.
  std::vector<Change> new_warnings;
  std::string file;  ///< The baseline's path, as it was given.
};

struct ChangeGroup {
  std::string_view name;
  std::span<const Change> changes;
};

/// The lists of a comparison with their names in words, the gravest first.
std::vector<ChangeGroup> change_groups(const BaselineChanges& comparison);

struct Coverage {
  std::uint64_t classes = 0;  ///< Layer classes that should have a case.
  std::vector<std::string> uncovered;
  bool required = false;  ///< An uncovered class fails the run.

  bool blocks() const { return required && !uncovered.empty(); }
};

/// What the release that measured a report's results could not record. The gate does not compare that. The
/// upgrade step (reports/upgrade.h) fills this in, and it stays with the results when they are written again.
struct EarlierRelease {
  /// A result holds only the first example and mode that failed, and its stage and pattern are unreliable.
  bool first_failure_only = false;
  std::vector<std::string> contracts;  ///< Those that it had.
  std::vector<std::string> warnings;   ///< The kinds of warning that it could give.
  std::vector<std::string> renewed;    ///< Cases whose results were since replaced by those of this release.
};

struct Report {
  std::uint64_t seed = 0;
  std::uint64_t seeds = 1;
  bool strict = false;
  bool flush = true;
  bool complete = true;  ///< False if the run was interrupted.
  std::map<std::string, std::string> versions;
  std::vector<EngineRecord> engines;
  Selection selection;
  std::optional<Shard> shard;
  std::string plan;                      ///< A digest of the plan before sharding; equal among shards.
  std::optional<std::uint64_t> planned;  ///< How many results a complete report holds.
  std::vector<CaseRecord> cases;
  std::optional<BaselineChanges> baseline;
  std::optional<Coverage> coverage;
  std::vector<Result> results;
  /// The values of the other flags that bear on results, such as "--load". A switch has none.
  std::map<std::string, std::vector<std::string>> flags;
  std::optional<EarlierRelease> earlier_release;
};

/// How many results have each status. Every status is present.
std::map<Status, std::uint64_t> count_statuses(std::span<const Result> results);

}  // namespace gradgate
