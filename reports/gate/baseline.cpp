#include "reports/gate/baseline.h"

#include <algorithm>
#include <array>
#include <set>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/verdict/table.h"
#include "reports/gate/baseline_reach.h"
#include "reports/gate/fingerprints.h"
#include "reports/gate/worsening.h"
#include "reports/selection.h"

namespace gradgate {
namespace {

constexpr double allocation_ratio = 2.5;
constexpr const char* allocated_bytes = "allocated_bytes";

/// Returns whether it made the result fail.
bool limit_allocation(Result& result, const Result& before) {
  if (result.contract != "allocation" || !result.measures.contains(allocated_bytes) ||
      !before.measures.contains(allocated_bytes))
    return false;
  const double bytes = result.measures.at(allocated_bytes);
  const double bytes_before = before.measures.at(allocated_bytes);
  if (bytes <= allocation_ratio * bytes_before) return false;
  Finding regression{
      .kind = kinds::regression,
      .message =
          phrase("one forward and backward allocate {:.0f} bytes, more than {} times the baseline's {:.0f}",
                 bytes, allocation_ratio, bytes_before),
      .hint =
          "look for a tensor that is now copied or rebuilt on every call; if the growth is meant, accept it "
          "with --accept"};
  add_findings(result, {std::move(regression)}, /*strict=*/false);
  decide(result, {});
  return true;
}

Change change_of(const Result& now, const Result* before) {
  return {.case_name = now.case_name,
          .engine = now.engine,
          .contract = now.contract,
          .seed = now.seed,
          .before = before != nullptr ? std::optional(before->status) : std::nullopt,
          .now = now.status};
}

std::string summary_of(const Finding& finding) {
  return (finding.tensor.empty() ? "" : finding.tensor + ": ") + finding.message;
}

void classify(const Result& now, const Result* before, const EarlierRelease* release,
              BaselineChanges& comparison) {
  Change change = change_of(now, before);
  const bool unchanged = change.before == now.status;
  const bool was_verified = change.before == Status::pass;
  const auto add = [&](std::vector<Change>& list, bool blocks) {
    change.blocks = blocks;
    list.push_back(change);
  };
  const auto add_if = [&](std::vector<Change>& list, std::string worse) {
    change.detail = std::move(worse);
    if (!change.detail.empty()) add(list, true);
    return !change.detail.empty();
  };
  const auto is_weakened = [&] { return add_if(comparison.weakened, less_verified(now, *before, release)); };
  const auto has_worse_failure = [&] {
    return add_if(comparison.new_failures, worse_failure(now, *before, release));
  };
  switch (now.status) {
    case Status::error:
      if (!unchanged) return add(comparison.new_failures, true);
      if (!add_if(comparison.new_failures, other_error(now, *before))) add(comparison.known, false);
      return;
    case Status::fail:
      if (!unchanged && is_only_a_change(now)) change.detail = summary_of(now.findings.front());
      if (!unchanged) return add(comparison.new_failures, true);
      if (!has_worse_failure() && !is_weakened()) add(comparison.known, false);
      return;
    case Status::inconclusive:
      if (!unchanged) return add(comparison.newly_unverified, was_verified);
      if (!is_weakened()) add(comparison.known, false);
      return;
    case Status::known_failure:
      if (was_verified) return add(comparison.newly_unverified, true);
      if ((unchanged || change.before == Status::fail) && (has_worse_failure() || is_weakened())) return;
      return add(comparison.known, false);
    case Status::skipped:
      if (before != nullptr && !unchanged) add(comparison.newly_skipped, was_verified);
      if (unchanged) has_worse_failure();
      return;
    case Status::pass:
      if (unchanged) is_weakened();
      if (before != nullptr && !unchanged && change.before != Status::skipped) add(comparison.fixed, false);
      return;
  }
}

}  // namespace

bool is_only_a_change(const Result& result) {
  Result alone = result;
  Baseline::forget_review(alone);
  return result.status == Status::fail && alone.status != Status::fail;
}

Baseline::Baseline(Report report, std::string path) : report_(std::move(report)), path_(std::move(path)) {
  for (std::size_t i = 0; i < report_.results.size(); ++i) {
    Result& result = report_.results[i];
    // How it fared against an older baseline no longer matters, and a fingerprint is there to be verified.
    forget_review(result);
    if (has_fingerprint(result) && result.status == Status::skipped) {
      decide(result, {.verified = true});
      fingerprints_.try_emplace(result.case_name, i);
    }
    positions_[key_of(result)].push_back(i);
    for (const Finding& finding : result.findings) {
      // Under --strict a warning was a failure.
      if (finding.severity != Severity::note)
        complaints_[{result.case_name, result.engine, finding.kind}].insert(finding.tensor);
    }
  }
}

void Baseline::forget_review(Result& result) {
  forget_comparison(result);
  const bool regressed =
      std::erase_if(result.findings, [](const Finding& each) { return each.kind == kinds::regression; }) > 0;
  if (regressed) decide(result, {.verified = true});
}

void Baseline::review(Result& result, const Report& run) const {
  // A shard may have been held to a baseline before it was merged.
  const Status reviewed = result.status;
  forget_review(result);
  const std::string flag = " --baseline ";
  if (result.status != reviewed) result.replay = result.replay.substr(0, result.replay.rfind(flag));
  const Result* const before = counterpart(result);
  if (before == nullptr) return;
  bool needs_baseline = limit_allocation(result, *before);
  if (has_fingerprint(*before) && has_fingerprint(result)) {
    compare_fingerprints(result, *before, run.strict, other_circumstances(result, *before, run));
    needs_baseline = true;
  }
  // Another program, such as pytest, has flags of its own.
  if (needs_baseline && result.replay.starts_with("gradgate ")) result.replay += flag + shell_word(path_);
}

std::string Baseline::other_circumstances(const Result& result, const Result& before,
                                          const Report& run) const {
  std::vector<std::string> differences;
  if (before.engine != result.engine)
    differences.push_back(phrase("the engine {} (now {})", before.engine, result.engine));
  for (const auto& [name, version] : report_.versions) {
    if (run.versions.contains(name) && run.versions.at(name) != version)
      differences.push_back(phrase("{} {} (now {})", name, version, run.versions.at(name)));
  }
  return differences.empty() ? "" : ". The baseline was written with " + listed(differences);
}

BaselineChanges Baseline::compare(const Report& report) const {
  BaselineChanges comparison{.file = path_};
  std::set<Key> present;
  for (const Result& result : report.results) {
    present.insert(key_of(result));
    const Result* const before = counterpart(result);
    classify(result, before, release_of(result.case_name), comparison);
    if (const std::vector<std::string> warnings = new_warnings(result, before); !warnings.empty()) {
      Change& change = comparison.new_warnings.emplace_back(change_of(result, before));
      change.blocks = true;
      change.detail = listed(warnings, 4);
    }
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

const EarlierRelease* Baseline::release_of(const std::string& case_name) const {
  const auto& release = report_.earlier_release;
  return release && !contains(release->renewed, case_name) ? &*release : nullptr;
}

std::vector<std::string> Baseline::new_warnings(const Result& result, const Result* before) const {
  const EarlierRelease* const release = release_of(result.case_name);
  // Which tensor shows a faint cause first depends on the seed, and on the release.
  const bool by_tensor = release == nullptr && (before == nullptr || before->seed == result.seed);
  std::vector<std::string> warnings;
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::warning) continue;
    if (release != nullptr &&
        !(contains(release->contracts, result.contract) && contains(release->warnings, finding.kind)))
      continue;
    const auto known = complaints_.find({result.case_name, result.engine, finding.kind});
    if (known != complaints_.end() && (!by_tensor || known->second.contains(finding.tensor))) continue;
    const std::string name = finding.tensor.empty() ? finding.kind : finding.kind + " in " + finding.tensor;
    if (!contains(warnings, name)) warnings.push_back(name);
  }
  return warnings;
}

const Result* Baseline::counterpart(const Result& result) const {
  const auto found = positions_.find(key_of(result));
  if (found == positions_.end()) {
    const auto other_engine = fingerprints_.find(result.case_name);
    if (other_engine == fingerprints_.end()) return nullptr;
    const Result& before = report_.results[other_engine->second];
    return before.contract == result.contract ? &before : nullptr;
  }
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
