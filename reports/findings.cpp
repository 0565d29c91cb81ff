#include "reports/findings.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "reports/paint.h"

namespace gradgate {
namespace {

/// Past this many findings the rest are only named.
constexpr std::size_t findings_in_full = 6;

struct Lead {
  const Finding* finding;
  std::vector<std::string> modes;
  std::vector<std::string> followers;
};

void add_once(std::vector<std::string>& words, const std::string& word) {
  if (!word.empty() && std::ranges::find(words, word) == words.end()) words.push_back(word);
}

std::vector<Lead> fold(std::span<const Finding> findings) {
  std::vector<Lead> leads;
  std::map<std::string, std::size_t> lead_of_stage;
  using Pattern =
      std::tuple<Severity, std::string, std::string, std::string, std::optional<std::int64_t>, std::string>;
  std::map<Pattern, std::size_t> lead_of_pattern;
  for (const Finding& finding : findings) {
    if (finding.follows && lead_of_stage.contains(finding.stage)) {
      add_once(leads[lead_of_stage[finding.stage]].followers, finding.tensor);
      continue;
    }
    const auto [entry, fresh] =
        lead_of_pattern.try_emplace({finding.severity, finding.tensor, finding.kind, finding.stage,
                                     finding.example, format_point(finding.point)},
                                    leads.size());
    const bool other_mode = !fresh && !finding.mode.empty() && !leads[entry->second].modes.empty() &&
                            std::ranges::count(leads[entry->second].modes, finding.mode) == 0;
    if (!other_mode) {
      entry->second = leads.size();
      leads.push_back({&finding});
    }
    add_once(leads[entry->second].modes, finding.mode);
    lead_of_stage[finding.stage] = entry->second;
  }
  std::ranges::stable_sort(leads, {}, [](const Lead& lead) { return lead.finding->severity; });
  return leads;
}

std::string bracketed(const Shape& numbers) {
  std::vector<std::string> words;
  for (const std::int64_t number : numbers) words.push_back(std::to_string(number));
  return "[" + listed(words) + "]";
}

/// Enough digits for two different numbers to look different.
int digits_to_tell_apart(double one, double other) {
  constexpr int fewest = 6;
  constexpr int most = 17;
  int digits = fewest;
  while (one != other && digits < most &&
         phrase("{:.{}g}", one, digits - 1) == phrase("{:.{}g}", other, digits - 1)) {
    ++digits;
  }
  return digits;
}

std::string evidence(const Finding& finding) {
  const int digits = digits_to_tell_apart(finding.analytic.value_or(0), finding.numeric.value_or(0));
  const auto number = [&](double value) { return phrase("{:.{}g}", value, digits); };
  std::vector<std::string> parts;
  if (finding.index &&
      (finding.analytic || finding.message.find(bracketed(*finding.index)) == std::string::npos)) {
    parts.push_back("element " + bracketed(*finding.index));
  }
  if (finding.analytic) parts.push_back("got " + number(*finding.analytic));
  if (finding.numeric) parts.push_back("expected " + number(*finding.numeric));
  if (finding.bracket) {
    parts.push_back("bracket [" + number(finding.bracket->front()) + ", " + number(finding.bracket->back()) +
                    "]");
  }
  return listed(parts);
}

std::string ladder_table(std::span<const Rung> ladder) {
  if (ladder.empty()) return "";
  std::string table = phrase("{:>8} {:>15} {:>15} {:>15} {:>15} {:>8} {:>11}", "step", "backward", "measured",
                             "bracket from", "to", "error", "uncertainty");
  for (const Rung& rung : ladder) {
    table +=
        phrase("\n{:8.1e} {:15.8g} {:15.8g} {:15.8g} {:15.8g} {:8.1e} {:11.1e}", rung.step, rung.analytic,
               rung.numeric, rung.bracket[0], rung.bracket[1], rung.error, rung.uncertainty);
  }
  return table;
}

std::string headline(const Lead& lead, const ConsoleStyle& style) {
  const Finding& finding = *lead.finding;
  std::string label(to_string(finding.severity));
  if (!finding.kind.empty()) label += " (" + printable_line(finding.kind) + ")";
  constexpr std::array inks{Ink::red, Ink::yellow, Ink::cyan};
  std::string line = "  " + paint(label, inks.at(static_cast<std::size_t>(finding.severity)), style) + ": ";
  if (!finding.tensor.empty()) {
    line += paint(printable_line(finding.tensor), Ink::bold, style);
    line += (finding.shape ? " " + bracketed(*finding.shape) : "") + ": ";
  }
  return line + hanging(finding.message, 4) + "\n";
}

std::string labelled(std::string_view label, const std::string& text, const ConsoleStyle& style) {
  if (text.empty()) return "";
  return "    " + paint(phrase("{:<9} ", label), Ink::faint, style) + hanging(text, 14) + "\n";
}

std::string place(const Lead& lead) {
  std::vector<std::string> parts;
  if (!lead.finding->stage.empty()) parts.push_back("stage " + lead.finding->stage);
  if (!lead.modes.empty()) {
    parts.push_back(lead.modes.front() + (lead.modes.size() > 1 ? " and " + lead.modes.back() : "") +
                    " mode");
  }
  if (lead.finding->example) parts.push_back(phrase("example {}", *lead.finding->example));
  if (!lead.finding->point.empty()) parts.push_back("at " + format_point(lead.finding->point));
  return listed(parts);
}

}  // namespace

std::string hanging(std::string_view text, std::size_t width) {
  std::string indented;
  for (const char character : printable(text.substr(0, text.find_last_not_of('\n') + 1))) {
    indented += character;
    if (character == '\n') indented.append(width, ' ');
  }
  return indented;
}

std::string format_point(const std::map<std::string, std::string>& point) {
  std::string text;
  for (const auto& [name, value] : point) text += phrase("{}{}={}", text.empty() ? "" : " ", name, value);
  return text;
}

std::string format_findings(std::span<const Finding> findings, const ConsoleStyle& style) {
  const std::size_t names_shown = style.explain ? findings.size() : 40;
  std::string text;
  std::string last_hint;
  std::vector<std::string> only_named;
  std::size_t shown = 0;
  for (const Lead& lead : fold(findings)) {
    const Finding& finding = *lead.finding;
    if (++shown > findings_in_full && !style.explain) {
      only_named.push_back(finding.tensor.empty() ? finding.kind : finding.tensor);
      continue;
    }
    text += headline(lead, style);
    text += labelled("where:", place(lead), style);
    text += labelled("evidence:", evidence(finding), style);
    text += labelled("also affects:", listed(lead.followers, names_shown), style);
    text += labelled("exemption:", finding.exemption, style);
    if (finding.hint != last_hint) text += labelled("hint:", finding.hint, style);
    if (style.explain) text += labelled("ladder:", ladder_table(finding.ladder), style);
    last_hint = finding.hint;
  }
  if (!only_named.empty()) {
    text += phrase("  and {} more, which --explain shows: {}\n", only_named.size(), listed(only_named));
  }
  return text;
}

}  // namespace gradgate
