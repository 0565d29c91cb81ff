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
#include "harness/verdict/table.h"
#include "reports/findings.h"
#include "reports/paint.h"

namespace gradgate {
namespace {

/// Results that tell one story. The first speaks for all.
using Group = std::vector<const Result*>;

/// In order of first appearance.
template <class Item>
std::vector<std::vector<const Item*>> group_by(const std::vector<const Item*>& items, const auto& key_of) {
  std::vector<std::vector<const Item*>> groups;
  std::map<decltype(key_of(*items.front())), std::size_t> positions;
  for (const Item* item : items) {
    const auto [entry, fresh] = positions.try_emplace(key_of(*item), groups.size());
    if (fresh) groups.emplace_back();
    groups[entry->second].push_back(item);
  }
  return groups;
}

template <class Item>
std::vector<const Item*> pointers_to(std::span<const Item> items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const Item& item : items) pointers.push_back(&item);
  return pointers;
}

template <class Item>
std::vector<std::string> distinct(const std::vector<const Item*>& group, const auto& word_of) {
  std::vector<std::string> words;
  std::set<std::string> seen;
  for (const Item* item : group) {
    const std::string word = printable_line(std::invoke(word_of, *item));
    if (seen.insert(word).second) words.push_back(word);
  }
  return words;
}

/// Such as "gradient, tape on reference".
template <class Item>
std::string contracts_and_engines(const std::vector<const Item*>& group) {
  return listed(distinct(group, &Item::contract)) + " on " + listed(distinct(group, &Item::engine));
}

bool warns(const Result& result) {
  return std::ranges::any_of(result.findings,
                             [](const Finding& finding) { return finding.severity == Severity::warning; });
}

/// Figures differ between engines and seeds, so two results of a contract tell one story if they blame the
/// same things.
auto story(const Result& result) {
  std::set<std::tuple<Severity, std::string, std::string>> blamed;
  for (const Finding& finding : result.findings) {
    const bool beside_the_point = result.status == Status::fail && finding.severity != Severity::failure;
    if (!finding.follows && !beside_the_point) blamed.emplace(finding.severity, finding.tensor, finding.kind);
  }
  return std::tuple(result.case_name, result.contract, result.status, result.reason, blamed);
}

/// Results of several contracts have one cause if they would print the same.
auto cause(const Result& result) {
  std::set<std::pair<std::string, std::string>> complaints;
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::note) complaints.emplace(finding.tensor, finding.message);
  }
  return std::tuple(result.case_name, result.status, result.reason, complaints);
}

/// Each engine and seed has a ladder of its own, so only errors are folded when ladders are asked for.
std::vector<Group> fold(const Group& results, const ConsoleStyle& style) {
  const auto apart = [&](const Result& result) {
    return style.explain && result.status != Status::error ? &result : nullptr;
  };
  std::vector<Group> groups;
  std::map<std::pair<decltype(cause({})), const Result*>, std::size_t> positions;
  for (const Group& told :
       group_by(results, [&](const Result& result) { return std::pair(story(result), apart(result)); })) {
    const auto [entry, fresh] =
        positions.try_emplace({cause(*told.front()), apart(*told.front())}, groups.size());
    if (fresh) groups.emplace_back();
    groups[entry->second].insert(groups[entry->second].end(), told.begin(), told.end());
  }
  return groups;
}

std::size_t count_not_measured(std::span<const Result> results) {
  std::set<std::pair<std::string_view, std::string_view>> things;
  for (const Result& result : results) {
    for (const NotMeasured& gap : result.not_measured) things.emplace(result.case_name, gap.what);
  }
  return things.size();
}

std::string describe(const NotMeasured& gap, std::size_t indent) {
  return hanging(phrase("{} ({}){}{}", gap.what, gap.reason, gap.detail.empty() ? "" : ": ", gap.detail),
                 indent);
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
  line += ": " + contracts_and_engines(group);
  const auto seeds = distinct(group, [](const Result& each) { return std::to_string(each.seed); });
  if (seeds.size() > 1) line += ", seeds " + listed(seeds, 8);
  if (result.status == Status::pass && result.resolution && group.size() == 1) {
    line += phrase(", resolution {:.1e}", *result.resolution);
  }
  return line + "\n";
}

std::string format_group(const Group& group, const ConsoleStyle& style, bool with_gaps) {
  const Result& result = *group.front();
  std::string text = title(group, style);
  if (!result.reason.empty()) text += "  " + hanging(result.reason, 2) + "\n";
  if (result.status == Status::known_failure && !style.explain) return text;
  std::vector<Finding> findings = result.findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.fingerprint != nullptr; });
  if (!style.explain && result.status != Status::inconclusive) {
    std::erase_if(findings, [](const Finding& finding) {
      return finding.severity == Severity::note && finding.kind != kinds::sweep;
    });
  }
  text += format_findings(findings, style);
  for (const NotMeasured& gap : with_gaps ? result.not_measured : std::vector<NotMeasured>())
    text += "  " + paint("not measured:", Ink::faint, style) + " " + describe(gap, 4) + "\n";
  if (style.explain && !result.stopped.empty())
    text += "  " + paint("search ended:", Ink::faint, style) + " " + printable_line(result.stopped) + "\n";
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

/// Each thing once, with the contracts that did not measure it.
std::string format_not_measured(std::span<const Result> results, const ConsoleStyle& style) {
  struct Gap {
    std::string case_name;
    std::string contract;
    std::string engine;
    const NotMeasured* gap;
  };
  std::vector<Gap> gaps;
  for (const Result& result : results) {
    for (const NotMeasured& gap : result.not_measured)
      gaps.push_back({result.case_name, result.contract, result.engine, &gap});
  }
  const auto thing = [](const Gap& each) {
    return std::tuple(each.case_name, each.gap->what, each.gap->reason);
  };
  std::string text;
  for (const auto& group : group_by(pointers_to<Gap>(gaps), thing)) {
    text += phrase("{}: {}: {}: {}\n", paint("not measured", Ink::faint, style),
                   printable_line(group.front()->case_name), contracts_and_engines(group),
                   describe(*group.front()->gap, 2));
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
  if (const std::size_t gaps = count_not_measured(results); gaps > 0) {
    line +=
        phrase("; {} not measured{}", counted(gaps, "thing"), style.explain ? "" : ", which --explain lists");
  }
  return line + "\n";
}

}  // namespace

std::string format_result(const Result& result, const ConsoleStyle& style) {
  return format_group({&result}, style, true);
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
      if (style.explain || !checked.contains(result.case_name)) skipped.push_back(&result);
    } else if (result.status != Status::pass || warns(result) ||
               (style.explain && !result.findings.empty())) {
      noteworthy.push_back(&result);
    }
  }
  std::ranges::stable_sort(noteworthy, {}, [&](const Result* result) {
    return style.gravest_first ? -gravity(result->status) : gravity(result->status);
  });
  const std::string skips =
      format_skipped(skipped, style) + (style.explain ? format_not_measured(results, style) : "");
  std::string text = style.gravest_first ? "" : skips;
  for (const Group& group : fold(noteworthy, style)) {
    // What was not measured is why a result is inconclusive.
    text +=
        format_group(group, style, !style.explain && group.front()->status == Status::inconclusive) + "\n";
  }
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
  if (const std::size_t gaps = count_not_measured(results); gaps > 0)
    line += phrase("; {} not measured", gaps);
  std::set<std::string> warnings;
  for (const Result& result : results) {
    for (const Finding& finding : result.findings) {
      if (finding.severity == Severity::warning) warnings.insert(printable_line(finding.kind));
    }
  }
  if (!warnings.empty())
    line +=
        "; " + paint("warning: " + listed(std::vector(warnings.begin(), warnings.end())), Ink::yellow, style);
  return line + "\n";
}

std::string format_changes(const BaselineChanges& comparison, const ConsoleStyle& style) {
  constexpr std::size_t lines_per_group = 30;
  const auto name = [](const std::optional<Status>& status) {
    return status ? to_string(*status) : "absent";
  };
  std::string lines;
  for (const auto& [group, changes] : change_groups(comparison)) {
    const auto folded = group_by(pointers_to(changes), [](const Change& change) {
      return std::tuple(change.case_name, change.before, change.now, change.detail);
    });
    for (const auto& alike : std::span(folded).first(std::min(folded.size(), lines_per_group))) {
      const Change& change = *alike.front();
      lines += phrase("  {}: {}: {} (was {}, now {}){}\n",
                      paint(group, change.blocks ? Ink::red : Ink::faint, style),
                      printable_line(change.case_name), contracts_and_engines(alike), name(change.before),
                      name(change.now), change.detail.empty() ? "" : ": " + printable_line(change.detail));
    }
    if (folded.size() > lines_per_group)
      lines += phrase("  {}: and {} more\n", group, folded.size() - lines_per_group);
  }
  return lines;
}

std::string format_comparison(const BaselineChanges& comparison, const ConsoleStyle& style) {
  std::vector<std::string> counts;
  for (const auto& [group, changes] : change_groups(comparison))
    counts.push_back(phrase("{} {}", group, changes.size()));
  if (comparison.unselected > 0) counts.push_back(phrase("outside the selection {}", comparison.unselected));
  return "against the baseline: " + listed(counts) + "\n" + format_changes(comparison, style);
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
