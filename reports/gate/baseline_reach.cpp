#include "reports/gate/baseline_reach.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "reports/selection.h"
#include "reports/target_name.h"

namespace gradgate {
namespace {

/// Two checkouts, or two machines, hold one target at different paths.
std::string leaf(const std::string& path) { return std::filesystem::path(path).filename(); }

bool lies_in(const std::string& file, const std::string& folder) {
  const auto plain = [](const std::string& path) {
    return std::filesystem::absolute(path).lexically_normal();
  };
  if (file.empty() || folder.empty() || is_built_in(file)) return false;
  return *plain(file).lexically_relative(plain(folder)).begin() != "..";
}

/// An engine or contract is covered if it is named; by default,
/// unless only the baseline's flags brought it in.
bool covers_name(const std::string& name, const std::vector<std::string>& named_now,
                 const std::vector<std::string>& named_before, const std::set<std::string>* ran) {
  if (!named_now.empty()) return contains(named_now, name);
  return !contains(named_before, name) || ran == nullptr || ran->contains(name);
}

}  // namespace

BaselineReach::BaselineReach(const Report& run, const Report& baseline) : run_(run), baseline_(baseline) {
  for (const CaseRecord& record : baseline.cases) earlier_cases_[record.name] = &record;
  for (const Result& result : run.results) {
    ran_[result.case_name].engines.insert(result.engine);
    ran_[result.case_name].contracts.insert(result.contract);
  }
  for (const std::string& word : run.selection.targets) {
    const TargetName name(word);
    if (name.function.empty()) {
      whole_files_.insert(leaf(name.file));
    } else {
      named_cases_.insert(name.case_name());
    }
  }
  // A renamed target is known by its cases.
  for (const CaseRecord& record : run.cases) {
    const auto earlier = earlier_cases_.find(record.name);
    if (earlier != earlier_cases_.end() && whole_files_.contains(leaf(record.target))) {
      whole_files_.insert(leaf(earlier->second->target));
    }
  }
}

bool BaselineReach::covers(const Result& earlier) const {
  const auto listed = earlier_cases_.find(earlier.case_name);
  const CaseRecord record = listed != earlier_cases_.end() ? *listed->second : CaseRecord{earlier.case_name};
  if (!selects(run_.selection, record) || !in_shard(run_.shard, record.name) || !covers_target(record))
    return false;
  const auto found = ran_.find(record.name);
  const Ran* const ran = found != ran_.end() ? &found->second : nullptr;
  return covers_name(earlier.engine, run_.selection.engines, baseline_.selection.engines,
                     ran ? &ran->engines : nullptr) &&
         covers_name(earlier.contract, run_.selection.contracts, baseline_.selection.contracts,
                     ran ? &ran->contracts : nullptr);
}

/// A target that still exists and was not named was left out by choice. One that is gone may have dropped out
/// of a folder or a shell's glob unseen.
bool BaselineReach::covers_target(const CaseRecord& earlier) const {
  if (whole_files_.contains(leaf(earlier.target)) || named_cases_.contains(earlier.name)) return true;
  if (std::ranges::any_of(run_.selection.folders,
                          [&](const auto& folder) { return lies_in(earlier.target, folder); }))
    return true;
  std::error_code unreadable;
  return !is_built_in(earlier.target) && earlier.target != operators_target &&
         !std::filesystem::exists(earlier.target, unreadable);
}

}  // namespace gradgate
