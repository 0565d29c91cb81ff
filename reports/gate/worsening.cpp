#include "reports/gate/worsening.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string_view>
#include <vector>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/kinds.h"

namespace gradgate {
namespace {

constexpr double most_growth = 10;
/// A resolution follows the rounding error that was seen, which an edit may well change tenfold.
constexpr double most_coarsening = 100;
/// A pass that is finer than this would still show any fault that matters to training.
constexpr double fine_enough = 1e-3;

using Failures = std::vector<const Finding*>;

Failures failures_of(const Result& result) {
  Failures failures;
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::failure) failures.push_back(&finding);
  }
  return failures;
}

/// The mode and the example that a finding comes from.
std::string trial_of(const Finding& finding) {
  const std::size_t example = finding.message.rfind(" (example ");
  return finding.mode + (example == std::string::npos ? "" : finding.message.substr(example));
}

/// The first revision has it only on the ladder.
std::optional<double> error_of(const Finding& finding) {
  if (finding.error || finding.ladder.empty()) return finding.error;
  return std::ranges::min(finding.ladder, {}, &Rung::uncertainty).error;
}

std::optional<double> largest_error(const Failures& failures) {
  std::optional<double> largest;
  for (const Finding* finding : failures) largest = std::max(largest, error_of(*finding));
  return largest;
}

/// What a finding blames: its tensor or, if it has none, its kind.
std::string culprit(const Finding& finding) {
  return finding.tensor.empty() ? "(" + finding.kind + ")" : finding.tensor;
}

/// Which pattern fits a wrong gradient depends on the point, and on how much work its explanation got.
std::string family(const Finding& finding) {
  const bool wrong_slope = std::ranges::count(std::array{kinds::flat, kinds::localised, kinds::scaled,
                                                         kinds::sign, kinds::transposed, kinds::zero},
                                              finding.kind, &Kind::name) > 0;
  return wrong_slope ? std::string(kinds::mismatch) : finding.kind;
}

std::string growth(const Finding& now, std::optional<double> before) {
  if (!now.error || !before || !(*before > 0) || *now.error <= most_growth * *before) return "";
  return phrase("the error of {} grew from {} to {}", culprit(now), percent(*before), percent(*now.error));
}

/// Beside a cut in the tape, a wrong slope is only a note. A baseline that excuses the cut does not excuse
/// that.
std::string worse_slopes(const Result& now, const Result& before, int revision) {
  const bool trimmed = before.reason.empty() && before.findings.empty();
  if (revision < 2 || trimmed || now.seed != before.seed) return "";
  const auto is_slope = [](const Finding& finding) { return family(finding) == kinds::mismatch; };
  for (const Finding& finding : now.findings) {
    if (finding.severity != Severity::note || !is_slope(finding)) continue;
    Failures earlier;
    for (const Finding& old : before.findings) {
      if (old.tensor == finding.tensor && is_slope(old)) earlier.push_back(&old);
    }
    if (earlier.empty()) return "it now blames " + culprit(finding);
    if (std::string grown = growth(finding, largest_error(earlier)); !grown.empty()) return grown;
  }
  return "";
}

/// Its words, without the numbers, paths and places that change from one edit or machine to the next.
std::string gist(std::string_view line) {
  std::istringstream words{std::string(line)};
  std::string kept;
  for (std::string word; words >> word;) {
    const bool place = word.find('/') != std::string::npos || word.find(".py:") != std::string::npos;
    if (place || word.starts_with("0x")) continue;
    std::ranges::copy_if(word, std::back_inserter(kept),
                         [](unsigned char letter) { return std::isalpha(letter) != 0 || letter >= 0x80; });
  }
  return kept;
}

std::string_view first_line(std::string_view reason) {
  reason = reason.substr(0, reason.find('\n'));
  return reason.substr(0, reason.find(last_output_lead));
}

std::string_view crash_summary(std::string_view reason) {
  const std::size_t start = reason.find(summary_lead);
  return start == std::string_view::npos ? "" : first_line(reason.substr(start + summary_lead.size()));
}

}  // namespace

std::string worse_failure(const Result& now, const Result& before, int revision) {
  if (std::string worse = worse_slopes(now, before, revision); !worse.empty()) return worse;
  const Failures earlier = failures_of(before);
  if (earlier.empty()) return "";
  std::map<std::string, Failures> by_culprit;
  std::set<std::string> stages;
  for (const Finding* finding : earlier) {
    by_culprit[culprit(*finding)].push_back(finding);
    stages.insert(finding->stage);
  }
  for (const Finding* finding : failures_of(now)) {
    const auto known = by_culprit.find(culprit(*finding));
    if (finding->kind == kinds::unfinished || finding->kind == kinds::regression) {
      if (known == by_culprit.end()) return finding->message.substr(0, finding->message.find('\n'));
      continue;
    }
    // The first revision stopped at the first trial that failed.
    if (revision < 2 && trial_of(*finding) != trial_of(*earlier.front())) continue;
    // A faint fault may show in a tensor under some seeds only.
    if (now.seed != before.seed) {
      if (std::string grown = growth(*finding, largest_error(earlier)); !grown.empty()) return grown;
      continue;
    }
    if (known == by_culprit.end()) return "it now blames " + culprit(*finding);
    if (std::string grown = growth(*finding, largest_error(known->second)); !grown.empty()) return grown;
    if (revision < 2) continue;
    if (!finding->stage.empty() && !stages.contains(finding->stage))
      return "it now blames the stage " + finding->stage;
    if (std::ranges::none_of(known->second,
                             [&](const Finding* old) { return family(*old) == family(*finding); }))
      return phrase("{} now fails in another way ({})", culprit(*finding), finding->kind);
  }
  return "";
}

std::string other_error(const Result& now, const Result& before) {
  const auto differs = [&](const auto& part) {
    return !part(before.reason).empty() && gist(part(now.reason)) != gist(part(before.reason));
  };
  if (differs(first_line)) return "the error was " + in_quotes(first_line(before.reason));
  return differs(crash_summary) ? "the crash was " + in_quotes(crash_summary(before.reason)) : "";
}

std::string weaker_pass(const Result& now, const Result& before, int revision) {
  // The second is the count of `tape`.
  for (const char* count : {"tensors", "reached"}) {
    if (!now.measures.contains(count) || !before.measures.contains(count)) continue;
    if (now.measures.at(count) < before.measures.at(count))
      return phrase("it covers {:.0f} of the {:.0f} tensors that it did", now.measures.at(count),
                    before.measures.at(count));
  }
  if (now.resolutions.empty()) return "";
  double finest = now.resolutions.begin()->second;
  for (const auto& [precision, figure] : now.resolutions) finest = std::min(finest, figure);
  std::map<std::string, double> earlier = before.resolutions;
  // The first revision has one figure, from the widest precision that it measured.
  if (revision < 2 && earlier.empty() && before.resolution && before.contract == "gradient")
    earlier[""] = *before.resolution;
  for (const auto& [precision, was] : earlier) {
    const bool still_measured = now.resolutions.contains(precision);
    // Another seed is another point, which may lie on a kink.
    if (now.seed != before.seed && (still_measured || precision.empty())) continue;
    const double is = still_measured ? now.resolutions.at(precision) : finest;
    // A figure may wander below the floor, but a precision is not lost by chance.
    const double floor = still_measured || precision.empty() ? fine_enough : 0;
    if (!(is <= std::max(floor, most_coarsening * was)))
      return phrase("its resolution fell from {:.1e} to {:.1e}", was, is);
  }
  return "";
}

}  // namespace gradgate
