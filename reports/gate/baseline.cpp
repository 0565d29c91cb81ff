#include "reports/gate/baseline.h"

#include <algorithm>
#include <array>
#include <set>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/kinds.h"
#include "reports/gate/baseline_reach.h"
#include "reports/gate/worsening.h"

namespace gradgate {
namespace {

constexpr double allocation_ratio = 2.5;
constexpr const char* allocated_bytes = "allocated_bytes";
const std::string allocation_kind = kinds::regression;

void classify(const Result& now, const Result* before, int revision, BaselineChanges& comparison) {
  Change change{now.case_name, now.engine, now.contract, now.seed, std::nullopt, now.status};
  if (before != nullptr) change.before = before->status;
  const bool unchanged = change.before == now.status;
  const bool was_verified = change.before == Status::pass;
  const auto add = [&](std::vector<Change>& list, bool blocks) {
    change.blocks = blocks;
    list.push_back(change);
  };
  const auto add_failure = [&](std::string worse) {
    change.detail = std::move(worse);
    add(change.detail.empty() ? comparison.known : comparison.new_failures, !change.detail.empty());
  };
  switch (now.status) {
    case Status::fail:
    case Status::error:
      if (!unchanged) return add(comparison.new_failures, true);
      return add_failure(now.status == Status::fail ? worse_failure(now, *before, revision)
                                                    : other_error(now, *before));
    case Status::inconclusive:
      return add(unchanged ? comparison.known : comparison.newly_unverified, was_verified);
    case Status::known_failure:
      if (was_verified) return add(comparison.newly_unverified, true);
      return add_failure(unchanged || change.before == Status::fail ? worse_failure(now, *before, revision)
                                                                    : "");
    case Status::skipped:
      if (before != nullptr && !unchanged) add(comparison.newly_skipped, was_verified);
      if (unchanged) change.detail = worse_failure(now, *before, revision);
      if (!change.detail.empty()) add(comparison.new_failures, true);
      return;
    case Status::pass:
      if (unchanged) change.detail = weaker_pass(now, *before, revision);
      if (!change.detail.empty()) return add(comparison.weakened, true);
      if (before != nullptr && !unchanged && change.before != Status::skipped) add(comparison.fixed, false);
      return;
  }
}

}  // namespace

Baseline::Baseline(Report report, std::string path) : report_(std::move(report)), path_(std::move(path)) {
  for (std::size_t i = 0; i < report_.results.size(); ++i)
    positions_[key_of(report_.results[i])].push_back(i);
}

void Baseline::limit_allocation(Result& result) const {
  const Result* const before = counterpart(result);
  if (before == nullptr || result.contract != "allocation") return;
  if (!result.measures.contains(allocated_bytes) || !before->measures.contains(allocated_bytes)) return;
  const double bytes = result.measures.at(allocated_bytes);
  const double bytes_before = before->measures.at(allocated_bytes);
  if (bytes <= allocation_ratio * bytes_before) return;
  // A shard may have been held to the baseline before it was merged.
  if (std::ranges::count(result.findings, allocation_kind, &Finding::kind) > 0) return;
  result.status = Status::fail;
  result.reason.clear();
  result.replay += " --baseline " + shell_word(path_);
  result.findings.push_back(
      {.kind = allocation_kind,
       .message =
           phrase("one forward and backward allocate {:.0f} bytes, more than {} times the baseline's {:.0f}",
                  bytes, allocation_ratio, bytes_before),
       .hint = "look for a tensor that is now copied or rebuilt on every call; if the growth is meant, renew "
               "the baseline"});
}

BaselineChanges Baseline::compare(const Report& report) const {
  BaselineChanges comparison;
  std::set<Key> present;
  for (const Result& result : report.results) {
    present.insert(key_of(result));
    classify(result, counterpart(result), report_.revision, comparison);
  }
  const BaselineReach reach(report, report_);
  for (const auto& [key, positions] : positions_) {
    if (present.contains(key)) continue;
    const Result& before = representative(positions);
    if (!reach.covers(before)) {
      comparison.unselected += positions.size();
      continue;
    }
    comparison.missing.push_back({before.case_name, before.engine, before.contract, before.seed,
                                  before.status, std::nullopt, before.status == Status::pass});
  }
  return comparison;
}

const Result* Baseline::counterpart(const Result& result) const {
  const auto found = positions_.find(key_of(result));
  if (found == positions_.end()) return nullptr;
  const Result* same_status = nullptr;
  for (const std::size_t position : found->second) {
    const Result& before = report_.results[position];
    if (before.seed == result.seed) return &before;
    if (before.status == result.status && same_status == nullptr) same_status = &before;
  }
  return same_status != nullptr ? same_status : &representative(found->second);
}

const Result& Baseline::representative(const std::vector<std::size_t>& positions) const {
  constexpr std::array order{Status::pass,          Status::fail,         Status::error,
                             Status::known_failure, Status::inconclusive, Status::skipped};
  const auto rank = [&](std::size_t i) {
    return std::ranges::find(order, report_.results[i].status) - order.begin();
  };
  return report_.results[*std::ranges::min_element(positions, {}, rank)];
}

}  // namespace gradgate
