#include "reports/console.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/kinds.h"
#include "reports/findings.h"
#include "reports/paint.h"

namespace gradgate {
namespace {

/// Results that tell one story. The first speaks for all.
using Group = std::vector<const Result*>;

/// In order of first appearance.
std::vector<Group> group_by(const Group& results, const auto& key_of) {
  std::vector<Group> groups;
  std::map<decltype(key_of(*results.front())), std::size_t> positions;
  for (const Result* result : results) {
    const auto [entry, fresh] = positions.try_emplace(key_of(*result), groups.size());
    if (fresh) groups.emplace_back();
    groups[entry->second].push_back(result);
  }
  return groups;
}

std::vector<std::string> distinct(const Group& group, const auto& word_of) {
  std::vector<std::string> words;
  std::set<std::string> seen;
  for (const Result* result : group) {
    const std::string word = std::invoke(word_of, *result);
    if (seen.insert(word).second) words.push_back(word);
  }
  return words;
}

bool warns(const Result& result) {
  return std::ranges::any_of(result.findings,
                             [](const Finding& finding) { return finding.severity == Severity::warning; });
}

bool has_finding(const Result& result, Kind kind) {
  return std::ranges::any_of(result.findings, [&](const Finding& finding) {
    return finding.kind == kind && finding.severity != Severity::note;
  });
}

/// A reason gives a remedy after a semicolon, or quotes a cause after a colon. A bare statement says only
/// that the contract does not apply.
bool can_be_acted_on(const Result& skipped) {
  return skipped.reason.find("; ") != std::string::npos || skipped.reason.find(": ") != std::string::npos;
}

/// Figures differ between engines and seeds, so two results tell one story if they blame the same things. A
/// case that cannot be built gives the same error under every contract.
auto story(const Result& result) {
  std::set<std::tuple<Severity, std::string, std::string>> blamed;
  for (const Finding& finding : result.findings) {
    const bool beside_the_point = result.status == Status::fail && finding.severity != Severity::failure;
    if (!finding.follows && !beside_the_point) blamed.emplace(finding.severity, finding.tensor, finding.kind);
  }
  return std::tuple(result.case_name, result.status == Status::error ? "" : result.contract, result.status,
                    result.reason, blamed);
}

int gravity(Status status) {
  constexpr std::array order{Status::skipped,      Status::pass,  Status::known_failure,
                             Status::inconclusive, Status::error, Status::fail};
  return std::ranges::find(order, status) - order.begin();
}

/// Such as "1e-07 in float64, 2e-02 in bfloat16". Figures are rounded up, so that they stay true.
std::string format_resolutions(const std::map<std::string, double>& resolutions) {
  std::vector<std::string> parts;
  // Backwards, the names are in order of width.
  for (const auto& [precision, figure] :
       std::vector<std::pair<std::string, double>>(resolutions.rbegin(), resolutions.rend())) {
    const double unit = std::pow(10, std::floor(std::log10(figure)));
    parts.push_back(
        phrase("{:.0e} in {}", figure > 0 ? std::ceil(figure / unit - 1e-6) * unit : 0, precision));
  }
  return listed(parts);
}

std::string title(const Group& group, const ConsoleStyle& style) {
  const Result& result = *group.front();
  const bool warning = (result.status == Status::pass || result.status == Status::skipped) && warns(result);
  std::string line = warning ? paint("warning", Ink::yellow, style)
                             : paint(to_string(result.status), ink_of(result.status), style);
  line += ": " + paint(printable_line(result.case_name), Ink::bold, style);
  line +=
      ": " + listed(distinct(group, &Result::contract)) + " on " + listed(distinct(group, &Result::engine));
  const auto seeds = distinct(group, [](const Result& each) { return std::to_string(each.seed); });
  if (seeds.size() > 1) line += ", seeds " + listed(seeds, 8);
  if (result.status == Status::pass && result.resolution && group.size() == 1) {
    line += phrase(", resolution {:.1e}", *result.resolution);
  }
  return line + "\n";
}

std::string format_group(const Group& group, const ConsoleStyle& style) {
  const Result& result = *group.front();
  std::string text = title(group, style);
  if (!result.reason.empty()) text += "  " + hanging(result.reason, 2) + "\n";
  if (result.status == Status::known_failure && !style.explain) return text;
  std::vector<Finding> findings = result.findings;
  if (!style.explain && result.status != Status::inconclusive) {
    std::erase_if(findings, [](const Finding& finding) {
      return finding.severity == Severity::note && finding.kind != kinds::sweep;
    });
  }
  text += format_findings(findings, style);
  if (!result.replay.empty() && result.status != Status::pass) {
    text += "  " + paint("replay:", Ink::faint, style) + " " + printable_line(result.replay) + "\n";
  }
  return text;
}

std::string format_skipped(const Group& skipped, const ConsoleStyle& style) {
  std::string text;
  for (const Group& group : group_by(skipped, [](const Result& result) { return result.reason; })) {
    text += phrase("{}: {}: {}: {}\n", paint("skipped", Ink::faint, style),
                   listed(distinct(group, &Result::case_name), 2), listed(distinct(group, &Result::contract)),
                   hanging(group.front()->reason, 2));
  }
  return text.empty() ? "" : text + "\n";
}

/// On such operators an engine is compared with itself.
std::string format_fallbacks(std::span<const Result> results) {
  std::map<std::string, std::set<std::string>> by_engine;
  for (const Result& result : results) {
    for (const auto& [name, calls] : result.fallbacks) by_engine[result.engine].insert(printable_line(name));
  }
  std::string text;
  for (const auto& [engine, names] : by_engine) {
    text += phrase("on {}, {} fell back to the host, where PyTorch is compared with itself: {}\n\n",
                   printable_line(engine), counted(names.size(), "operator"),
                   listed(std::vector(names.begin(), names.end()), names.size()));
  }
  return text;
}

std::string tally(std::span<const Result> results, const ConsoleStyle& style) {
  std::string text;
  for (const auto& [status, count] : count_statuses(results)) {
    if (count == 0) continue;
    text +=
        (text.empty() ? "" : ", ") + paint(phrase("{} {}", count, to_string(status)), ink_of(status), style);
  }
  return text;
}

std::string totals(std::span<const Result> results, const ConsoleStyle& style) {
  std::string line = counted(results.size(), "result");
  if (!results.empty()) line += ": " + tally(results, style);
  if (const auto warned = std::ranges::count_if(results, warns); warned > 0) {
    line += phrase("; {} with warnings", warned);
  }
  return line + "\n";
}

}  // namespace

std::string format_result(const Result& result, const ConsoleStyle& style) {
  return format_group({&result}, style);
}

std::string format_results(std::span<const Result> results, const ConsoleStyle& style) {
  Group skipped;
  Group noteworthy;
  std::set<std::string> checked;
  for (const Result& result : results) {
    if (result.status != Status::skipped) checked.insert(result.case_name);
  }
  for (const Result& result : results) {
    if (result.status == Status::skipped && !warns(result)) {
      if (style.explain || can_be_acted_on(result) || !checked.contains(result.case_name))
        skipped.push_back(&result);
    } else if (result.status != Status::pass || warns(result) ||
               (style.explain && !result.findings.empty())) {
      noteworthy.push_back(&result);
    }
  }
  std::ranges::stable_sort(noteworthy, {}, [&](const Result* result) {
    return style.gravest_first ? -gravity(result->status) : gravity(result->status);
  });
  const std::string skips = format_skipped(skipped, style);
  std::string text = style.gravest_first ? "" : skips;
  // Each engine and seed has a ladder of its own, so nothing is folded when ladders are asked for.
  const auto groups = style.explain ? group_by(noteworthy, [](const Result& result) { return &result; })
                                    : group_by(noteworthy, story);
  for (const Group& group : groups) text += format_group(group, style) + "\n";
  return text + (style.gravest_first ? skips : "") + format_fallbacks(results) + totals(results, style);
}

std::string format_case_line(std::span<const Result> results, const ConsoleStyle& style) {
  const Result& gravest =
      *std::ranges::max_element(results, {}, [](const Result& result) { return gravity(result.status); });
  std::string line = paint(phrase("{:<13}", to_string(gravest.status)), ink_of(gravest.status), style);
  line += phrase(" {:<40} {}", printable_line(gravest.case_name), tally(results, {}));
  std::map<std::string, double> coarsest;
  for (const Result& result : results) {
    if (result.contract != "gradient" || result.status != Status::pass) continue;
    for (const auto& [precision, figure] : result.resolutions)
      coarsest[precision] = std::max(coarsest[precision], figure);
  }
  if (!coarsest.empty() && gravest.status == Status::pass)
    line += "; gradient resolved to " + format_resolutions(coarsest);
  if (std::ranges::any_of(results,
                          [](const Result& result) { return has_finding(result, kinds::unverified); }))
    line += "; " + paint("warning: no gradient verified", Ink::yellow, style);
  return line + "\n";
}

std::string format_comparison(const BaselineChanges& comparison, const ConsoleStyle& style) {
  constexpr std::size_t lines_per_group = 30;
  const auto name = [](const std::optional<Status>& status) {
    return status ? to_string(*status) : "absent";
  };
  std::string lines;
  std::vector<std::string> counts;
  for (const auto& [group, changes] : change_groups(comparison)) {
    counts.push_back(phrase("{} {}", group, changes.size()));
    for (const Change& change : changes.first(std::min(changes.size(), lines_per_group))) {
      lines +=
          phrase("  {}: {}: {} on {} (was {}, now {}){}\n",
                 paint(group, change.blocks ? Ink::red : Ink::faint, style), printable_line(change.case_name),
                 printable_line(change.contract), printable_line(change.engine), name(change.before),
                 name(change.now), change.detail.empty() ? "" : ": " + printable_line(change.detail));
    }
    if (changes.size() > lines_per_group)
      lines += phrase("  {}: and {} more\n", group, changes.size() - lines_per_group);
  }
  if (comparison.unselected > 0) counts.push_back(phrase("outside the selection {}", comparison.unselected));
  return "against the baseline: " + listed(counts) + "\n" + lines;
}

std::string format_coverage(const Coverage& coverage, const ConsoleStyle& style) {
  std::string text = phrase("coverage: {} of {} layer classes have a case\n",
                            coverage.classes - coverage.uncovered.size(), coverage.classes);
  for (const std::string& name : coverage.uncovered) {
    text += "  " + paint("no case", coverage.required ? Ink::red : Ink::yellow, style) + ": " +
            printable_line(name) + "\n";
  }
  return text;
}

}  // namespace gradgate
