#include "cli/gate.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "cli/terminal.h"
#include "harness/base/os/files.h"
#include "harness/base/phrase.h"
#include "reports/console.h"
#include "reports/gate/accept.h"
#include "reports/gate/stored_report.h"
#include "reports/json.h"
#include "reports/selection.h"
#include "runner/runner.h"

namespace gradgate {
namespace {

void require_acceptable(const Settings& settings) {
  if (settings.baseline.empty())
    throw std::runtime_error("--accept needs --baseline FILE, the file to write");
  if (settings.shard && settings.shard->count > 1)
    throw std::runtime_error("one shard cannot write the baseline; give --accept to gradgate merge");
  if (!settings.parameters.empty())
    throw std::runtime_error(
        "a baseline holds the cases as they are written, so --accept cannot be used with --set");
  require_writable(settings.baseline);
}

/// The changes of these cases that turned the gate red, or would have.
BaselineChanges changes_of(BaselineChanges changes, const std::vector<std::string>& globs) {
  changes.known.clear();
  for (auto* list : {&changes.new_failures, &changes.fixed, &changes.newly_skipped, &changes.newly_unverified,
                     &changes.missing, &changes.weakened, &changes.new_warnings}) {
    std::erase_if(*list, [&](const Change& change) {
      return std::ranges::none_of(globs,
                                  [&](const std::string& glob) { return matches(glob, change.case_name); });
    });
  }
  return changes;
}

}  // namespace

Gate::Gate(const Settings& settings) : settings_(settings) {
  if (!settings.accept.empty()) require_acceptable(settings);
  if (settings.baseline.empty()) return;
  if (settings.accept.empty() || std::filesystem::exists(settings.baseline)) {
    read();
  } else {
    baseline_.emplace(stored_, settings.baseline);
  }
}

void Gate::read() {
  const std::string& path = settings_.baseline;
  stored_ = read_report("baseline", path);
  const Shard theirs = stored_.shard.value_or(Shard{});
  const Shard ours = settings_.shard.value_or(Shard{});
  if (theirs.count > 1 && (theirs.count != ours.count || theirs.index != ours.index)) {
    throw std::runtime_error(phrase(
        "the baseline {} is only shard {}/{} of a run, so it would not miss the cases of the others; join "
        "them with gradgate merge",
        in_quotes(path), theirs.index, theirs.count));
  }
  find_targets(stored_, path);
  baseline_.emplace(stored_, path);
}

void Gate::review(Result& result, const Report& run) const {
  if (baseline_) baseline_->review(result, run);
}

void Gate::compare(Report& run) const {
  run.baseline = baseline_->compare(run);
  if (settings_.rerun.empty()) return;
  run.baseline->unselected += std::erase_if(run.baseline->missing, [&](const Change& change) {
    return !settings_.rerun.contains({change.case_name, change.engine, change.contract, change.seed});
  });
}

void Gate::accept_into_baseline(const Report& run) {
  Acceptance accepted = accept(run, stored_, settings_.accept, contract_names());
  name_targets_from(accepted.baseline, settings_.baseline);
  write_atomically(settings_.baseline, to_baseline_json(accepted.baseline));
  std::string text;
  for (const auto& [verb, names] :
       {std::pair("added", accepted.added), std::pair("updated", accepted.updated),
        std::pair("removed", accepted.removed)}) {
    if (!names.empty())
      text += phrase("  {} {}: {}\n", verb, counted(names.size(), "case"), printable_line(listed(names)));
  }
  print(phrase("accepted into {}:{}\n{}{}\n", printable_line(settings_.baseline),
               text.empty() ? " nothing has changed" : "", text,
               format_changes(changes_of(*run.baseline, settings_.accept), {.colour = use_colour()})));
}

void Gate::judge(Report& run) {
  if (!baseline_) return;
  compare(run);
  if (settings_.accept.empty()) return;
  accept_into_baseline(run);
  read();
  for (Result& result : run.results) review(result, run);
  compare(run);
}

void Gate::offer_to_accept(const Report& run) const {
  if (!run.baseline || run.shard.value_or(Shard{}).count > 1 || !settings_.parameters.empty()) return;
  std::set<std::string> cases;
  for (const ChangeGroup& group : change_groups(*run.baseline)) {
    for (const Change& change : group.changes) {
      if (change.blocks) cases.insert(change.case_name);
    }
  }
  // Accepting a case takes all of its results, and a new fault should not slip in with a change that is
  // meant.
  for (const Change& change : run.baseline->new_failures) {
    if (std::ranges::any_of(run.results, [&](const Result& result) {
          return result.case_name == change.case_name && result.contract == change.contract &&
                 is_failure(result.status) && !is_only_a_change(result);
        }))
      cases.erase(change.case_name);
  }
  if (cases.empty()) return;
  std::string command = "gradgate";
  for (const std::string& word : settings_.words) command += " " + shell_word(word);
  for (const std::string& name : cases) command += " --accept " + shell_word(exact_filter(name));
  print(phrase("if the changes of {} are meant, accept them:\n  {}\n", counted(cases.size(), "case"),
               printable_line(command)));
}

}  // namespace gradgate
