#include "reports/gate/worsening.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <string_view>
#include <vector>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/kinds.h"
#include "reports/findings.h"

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

bool in_one_trial(const Finding& one, const Finding& other) {
  return one.mode == other.mode && one.example == other.example;
}

std::optional<double> largest_error(const Failures& failures) {
  std::optional<double> largest;
  for (const Finding* finding : failures) largest = std::max(largest, finding->error);
  return largest;
}

/// What a finding blames: its tensor or, if it has none, its kind.
std::string culprit(const Finding& finding) {
  return finding.tensor.empty() ? "(" + finding.kind + ")" : finding.tensor;
}

/// Which pattern fits a wrong gradient depends on the point, and on how much work its explanation got.
std::string family(const Finding& finding) {
  return is_wrong_slope(finding) ? std::string(kinds::mismatch) : finding.kind;
}

std::string growth(const Finding& now, std::optional<double> before) {
  if (!now.error || !before || !(*before > 0) || *now.error <= most_growth * *before) return "";
  return phrase("the error of {} grew from {:.1e} to {:.1e}", culprit(now), *before, *now.error);
}

/// Beside a cut in the tape, a wrong slope is only a note. A baseline that excuses the cut does not excuse
/// that.
std::string worse_slopes(const Result& now, const Result& before) {
  for (const Finding& finding : now.findings) {
    if (finding.severity != Severity::note || !is_wrong_slope(finding)) continue;
    Failures earlier;
    for (const Finding& old : before.findings) {
      if (old.tensor == finding.tensor && is_wrong_slope(old)) earlier.push_back(&old);
    }
    if (earlier.empty()) return "it now blames " + culprit(finding);
    if (std::string grown = growth(finding, largest_error(earlier)); !grown.empty()) return grown;
  }
  return "";
}

/// Such as "n=3, n=5 and 2 more": the points of the sweep that passed, and now have such a status.
std::string points_turned(const Result& now, const Result& before, std::initializer_list<Status> statuses) {
  if (now.seed != before.seed) return "";
  std::vector<std::string> turned;
  for (const SweepPoint& point : now.sweep) {
    const auto earlier = std::ranges::find(before.sweep, point.parameters, &SweepPoint::parameters);
    if (earlier != before.sweep.end() && earlier->status == Status::pass &&
        std::ranges::count(statuses, point.status) > 0)
      turned.push_back(format_point(point.parameters));
  }
  return listed(turned, 4);
}

std::string spread(const Result& now, const Result& before) {
  const std::string points = points_turned(now, before, {Status::fail, Status::known_failure, Status::error});
  return points.empty() ? "" : "it has spread to " + points;
}

/// Another seed picks other sizes and points, and meets other rounding.
std::string newly_not_measured(const Result& now, const Result& before) {
  std::vector<std::string> gaps;
  for (const NotMeasured& gap : now.not_measured) {
    const bool by_chance = now.seed != before.seed && (gap.reason == "rounding" || gap.reason == "budget");
    if (!by_chance && std::ranges::count(before.not_measured, gap.what, &NotMeasured::what) == 0)
      gaps.push_back(phrase("{} ({})", gap.what, gap.reason));
  }
  return gaps.empty() ? "" : "it no longer measures " + listed(gaps, 4);
}

std::string fallen_count(const Result& now, const Result& before, const char* measure, const char* noun) {
  if (!now.measures.contains(measure) || !before.measures.contains(measure)) return "";
  const double is = now.measures.at(measure);
  const double was = before.measures.at(measure);
  return is < was ? phrase("it covers {:.0f} of the {:.0f} {} that it did", is, was, noun) : "";
}

std::string coarsening(double was, double is, const std::string& where) {
  if (is <= std::max(fine_enough, most_coarsening * was)) return "";
  return phrase("its resolution fell from {:.1e} to {:.1e}{}", was, is, where);
}

std::string coarser(const Result& now, const Result& before, const EarlierRelease* release) {
  if (now.resolutions.empty()) return "";
  const bool is_gradient = before.contract == "gradient";
  // Another seed is another point, which may lie on a kink.
  const bool same_point = now.seed == before.seed;
  double finest = INFINITY;
  double coarsest = 0;
  double finest_added = INFINITY;
  for (const auto& [precision, figure] : now.resolutions) {
    finest = std::min(finest, figure);
    coarsest = std::max(coarsest, figure);
    if (!before.resolutions.contains(precision)) finest_added = std::min(finest_added, figure);
  }
  // A figure that names no precision is that of the widest.
  if (before.resolutions.empty() && before.resolution && is_gradient && same_point)
    return coarsening(*before.resolution, finest, "");
  for (const auto& [precision, was] : before.resolutions) {
    if (!now.resolutions.contains(precision)) {
      // The layer may have moved to a wider type. Releases differ in the precisions that other contracts use.
      if (finest_added > was && (release == nullptr || is_gradient))
        return "it is no longer verified in " + precision +
               (coarsest > was ? phrase(", and its resolution fell from {:.1e} to {:.1e}", was, coarsest)
                               : "");
    } else if (same_point) {
      const std::string fall = coarsening(was, now.resolutions.at(precision), " in " + precision);
      if (!fall.empty()) return fall;
    }
  }
  return "";
}

/// The letters of a line of bare_cause.
std::string gist(std::string_view line) {
  std::string letters = bare_cause(line);
  std::erase_if(letters, [](unsigned char letter) { return std::isalpha(letter) == 0 && letter < 0x80; });
  return letters;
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

bool is_wrong_slope(const Finding& finding) {
  return std::ranges::count(std::array{kinds::flat, kinds::localised, kinds::mismatch, kinds::scaled,
                                       kinds::sign, kinds::transposed, kinds::zero},
                            finding.kind, &Kind::name) > 0;
}

std::string bare_cause(std::string_view reason) {
  std::istringstream words{std::string(first_line(reason))};
  std::string kept;
  for (std::string word; words >> word;) {
    const bool place = word.find('/') != std::string::npos || word.find(".py:") != std::string::npos;
    if (place || word.starts_with("0x")) continue;
    if (!kept.empty()) kept += ' ';
    for (const unsigned char letter : word) {
      if (std::isdigit(letter) == 0) {
        kept += static_cast<char>(letter);
      } else if (!kept.ends_with('#')) {
        kept += '#';
      }
    }
  }
  return kept;
}

std::string worse_failure(const Result& now, const Result& before, const EarlierRelease* release) {
  const bool first_failure_only = release != nullptr && release->first_failure_only;
  if (std::string wider = spread(now, before); !wider.empty()) return wider;
  if (!first_failure_only && now.seed == before.seed) {
    if (std::string worse = worse_slopes(now, before); !worse.empty()) return worse;
  }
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
    if (first_failure_only && !in_one_trial(*finding, *earlier.front())) continue;
    // A faint fault may show in a tensor under some seeds only.
    if (now.seed != before.seed) {
      if (std::string grown = growth(*finding, largest_error(earlier)); !grown.empty()) return grown;
      continue;
    }
    if (known == by_culprit.end()) return "it now blames " + culprit(*finding);
    if (std::string grown = growth(*finding, largest_error(known->second)); !grown.empty()) return grown;
    if (first_failure_only) continue;
    if (!finding->stage.empty() && !stages.contains(finding->stage))
      return "it now blames the stage " + finding->stage;
    if (std::ranges::none_of(known->second,
                             [&](const Finding* old) { return family(*old) == family(*finding); }))
      return phrase("{} now fails in another way ({})", culprit(*finding), finding->kind);
  }
  return "";
}

std::string other_error(const Result& now, const Result& before) {
  if (std::string wider = spread(now, before); !wider.empty()) return wider;
  const auto differs = [&](const auto& part) {
    return !part(before.reason).empty() && gist(part(now.reason)) != gist(part(before.reason));
  };
  if (differs(first_line)) return "the error was " + in_quotes(first_line(before.reason));
  return differs(crash_summary) ? "the crash was " + in_quotes(crash_summary(before.reason)) : "";
}

std::string less_verified(const Result& now, const Result& before, const EarlierRelease* release) {
  const std::string points = points_turned(now, before, {Status::skipped, Status::inconclusive});
  std::vector<std::string> losses{points.empty() ? "" : "it is no longer verified at " + points};
  // Earlier releases did not list what they left out, and a clock decided how many sizes they tried.
  if (release == nullptr) losses.push_back(newly_not_measured(now, before));
  if (now.status == Status::pass) {
    // The second is the count of `tape`.
    for (const char* measure : {"tensors", "reached"})
      losses.push_back(fallen_count(now, before, measure, "tensors"));
    if (release == nullptr && now.seed == before.seed && now.parameters == before.parameters) {
      for (const char* measure : {"sizes", "points"})
        losses.push_back(fallen_count(now, before, measure, measure));
    }
    losses.push_back(coarser(now, before, release));
  }
  std::erase(losses, "");
  return losses.empty() ? "" : losses.front();
}

}  // namespace gradgate
