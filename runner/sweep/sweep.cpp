#include "runner/sweep/sweep.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <set>
#include <utility>

#include "harness/base/phrase.h"
#include "harness/base/text.h"
#include "harness/subject/kinds.h"
#include "harness/subject/listener.h"

namespace gradgate {
namespace {

constexpr std::size_t default_samples = 32;
/// A long list is searched from its small end this far, and beyond that only at its telling values.
constexpr std::size_t smallest_values_tried = 20;
constexpr std::size_t most_values_shown = 8;

constexpr std::array gravest_first{Status::fail,          Status::error, Status::inconclusive,
                                   Status::known_failure, Status::pass,  Status::skipped};

struct Visit {
  Result result;
  bool refused = false;
};

class Sweeper {
 public:
  Sweeper(const Grid& grid, const RunOptions& options, const PointRunner& runner)
      : grid_(grid), options_(options), runner_(runner) {}

  Result run() {
    const Status first = visit(grid_.defaults()).status;
    if (first == Status::error) return conclude(grid_.defaults());
    for (const GridPoint& point : points_to_run(grid_, options_)) {
      if (!runner_.must_stop()) visit(point);
    }
    excuse_passes();
    const GridPoint gravest = gravest_point();
    const Result& found = visits_.at(gravest).result;
    if (!is_failure(found) || passes_unexpectedly(found) || runner_.must_stop()) return conclude(gravest);
    const GridPoint smallest = shrink(gravest);
    const Finding summary = what_matters(smallest);
    excuse_passes();
    Result result = conclude(smallest);
    result.findings.push_back(summary);
    return result;
  }

 private:
  static bool is_failure(const Result& result) {
    return result.status == Status::fail || result.status == Status::error;
  }

  static bool passes_unexpectedly(const Result& result) {
    return result.status == Status::fail && kinds::unexpected_pass == result.findings.front().kind;
  }

  const Result& visit(const GridPoint& point) {
    if (const auto known = visits_.find(point); known != visits_.end()) return known->second.result;
    const Parameters parameters = grid_.parameters(point);
    Visit visit{runner_.run(parameters)};
    Result& result = visit.result;
    if (!visits_.empty() && result.status != Status::pass && !runner_.must_stop()) {
      if (const std::optional<std::string> why = runner_.refusal(parameters)) {
        visit.refused = true;
        result.status = Status::skipped;
        result.reason = "refused: " + why->substr(0, why->find('\n'));
        result.findings.clear();
      }
    }
    // In case there is no time for the other points.
    if (result.status == Status::fail && !passes_unexpectedly(result)) Listener<Result>::announce(result);
    return visits_.emplace(point, std::move(visit)).first->second.result;
  }

  /// A known failure need not show at every point.
  void excuse_passes() {
    const auto shows = [](const auto& entry) {
      const Result& result = entry.second.result;
      return result.status == Status::known_failure || (is_failure(result) && !passes_unexpectedly(result));
    };
    if (std::ranges::none_of(visits_, shows)) return;
    for (auto& [point, visit] : visits_) {
      if (!passes_unexpectedly(visit.result)) continue;
      visit.result.status = Status::pass;
      visit.result.findings.erase(visit.result.findings.begin());
    }
  }

  /// Among equals the defaults if they are no failure, and else the smallest.
  GridPoint gravest_point() const {
    const auto rank = [](const auto& entry) {
      return std::ranges::find(gravest_first, entry.second.result.status);
    };
    const auto& [point, visit] = *std::ranges::min_element(visits_, {}, rank);
    const bool as_grave = visits_.at(grid_.defaults()).result.status == visit.result.status;
    return as_grave && !is_failure(visit.result) ? grid_.defaults() : point;
  }

  bool fails_alike(const GridPoint& point, Status status) {
    if (runner_.must_stop()) return false;
    const Result& result = visit(point);
    return result.status == status && !passes_unexpectedly(result);
  }

  /// Until no one parameter can be made smaller.
  GridPoint shrink(GridPoint point) {
    const Status status = visits_.at(point).result.status;
    for (GridPoint before; before != point;) {
      before = point;
      for (std::size_t axis = 0; axis < point.size(); ++axis) {
        const std::vector<std::size_t> telling = grid_.telling_values(axis);
        GridPoint smaller = point;
        for (smaller[axis] = 0; smaller[axis] < point[axis]; ++smaller[axis]) {
          if (smaller[axis] >= smallest_values_tried && !std::ranges::binary_search(telling, smaller[axis]))
            continue;
          if (fails_alike(smaller, status)) point = smaller;
        }
      }
    }
    return point;
  }

  /// Varies one parameter at a time. The values that are shown are the nearest.
  Finding what_matters(const GridPoint& failing) {
    const Status status = visits_.at(failing).result.status;
    std::string text;
    for (std::size_t axis = 0; axis < failing.size(); ++axis) {
      const Swept& swept = grid_.axes()[axis];
      const std::vector<std::size_t> telling = grid_.telling_values(axis);
      std::set<std::size_t> values(telling.begin(), telling.end());
      values.insert({failing[axis], failing[axis] - (failing[axis] > 0)});
      std::vector<std::string> fails;
      std::vector<std::string> passes;
      GridPoint point = failing;
      for (const std::size_t value : values) {
        if (fails.size() >= most_values_shown || runner_.must_stop()) break;
        point[axis] = value;
        if (fails_alike(point, status)) {
          fails.push_back(swept.values[value]);
        } else if (visit(point).status == Status::pass || passes_unexpectedly(visit(point))) {
          passes.push_back(swept.values[value]);
        }
      }
      if (passes.empty()) continue;
      text += phrase("{}fails for {} {}; passes for {}", text.empty() ? "" : ". It ", swept.name,
                     listed(fails, most_values_shown), listed(passes, 2 * most_values_shown));
    }
    return {.severity = Severity::note,
            .kind = kinds::sweep,
            .message =
                phrase("the smallest failing point is {}. {}", name_of(failing),
                       text.empty() ? "No change of one parameter makes it pass" : "From there it " + text)};
  }

  std::string name_of(const GridPoint& point) const {
    std::vector<std::string> settings;
    settings.reserve(point.size());
    for (std::size_t axis = 0; axis < point.size(); ++axis)
      settings.push_back(grid_.axes()[axis].name + "=" + grid_.axes()[axis].values[point[axis]]);
    return listed(settings);
  }

  void take_warnings(Result& total, const GridPoint& point, const Result& result) const {
    for (Finding finding : result.findings) {
      const auto repeats = [&](const Finding& known) {
        return known.kind == finding.kind && known.tensor == finding.tensor;
      };
      if (finding.severity != Severity::warning || std::ranges::any_of(total.findings, repeats)) continue;
      finding.message += phrase(" (at {})", name_of(point));
      total.findings.push_back(std::move(finding));
    }
  }

  Result conclude(const GridPoint& chosen) const {
    Result total = visits_.at(chosen).result;
    const bool passes = total.status == Status::pass;
    if (passes || total.status == Status::skipped) total.parameters = options_.parameters;
    std::vector<std::string> refusals;
    for (const auto& [point, visit] : visits_) {
      const Result& result = visit.result;
      total.sweep.push_back(
          {grid_.parameters(point), result.status, result.reason.substr(0, result.reason.find('\n'))});
      if (visit.refused) refusals.push_back(phrase("{} was {}", name_of(point), result.reason));
      if (point == chosen) continue;
      total.evaluations += result.evaluations;
      for (const auto& [name, calls] : result.fallbacks) total.fallbacks[name] += calls;
      take_warnings(total, point, result);
      if (!passes || result.status != Status::pass) continue;
      total.resolution = std::max(total.resolution, result.resolution);
      for (const auto& [type, resolution] : result.resolutions)
        total.resolutions[type] = std::max(total.resolutions[type], resolution);
    }
    if (!refusals.empty()) {
      const bool only_the_first_ran = refusals.size() + 1 == visits_.size();
      const Severity grave = options_.strict ? Severity::failure : Severity::warning;
      total.findings.push_back(
          {.severity = only_the_first_ran ? grave : Severity::note,
           .kind = kinds::refused,
           .message = phrase("{} of {} points threw in the case function or the forward; {}", refusals.size(),
                             visits_.size(), refusals.front())});
      if (passes && total.findings.back().severity == Severity::failure) total.status = Status::fail;
    }
    std::ranges::stable_sort(total.findings, {}, &Finding::severity);
    total.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    return total;
  }

  const Grid& grid_;
  const RunOptions& options_;
  const PointRunner& runner_;
  std::map<GridPoint, Visit> visits_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace

std::vector<GridPoint> points_to_run(const Grid& grid, const RunOptions& options) {
  return grid.sample(std::max<std::size_t>(options.samples.value_or(default_samples), 1),
                     Key(options.seed).fork("sweep"));
}

Result run_sweep(const Grid& grid, const RunOptions& options, const PointRunner& runner) {
  return Sweeper(grid, options, runner).run();
}

}  // namespace gradgate
