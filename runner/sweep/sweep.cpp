#include "runner/sweep/sweep.h"

#include <algorithm>
#include <map>
#include <set>

#include "harness/base/phrase.h"
#include "harness/base/result.h"
#include "harness/base/text.h"
#include "harness/search/search.h"
#include "harness/subject/listener.h"
#include "harness/verdict/table.h"
#include "runner/verdict.h"

namespace gradgate {
namespace {

constexpr std::size_t default_samples = 32;
/// A long list is shrunk from its small end this far, and beyond that from its telling values.
constexpr std::size_t smallest_values_tried = 20;
constexpr std::size_t most_values_shown = 8;

bool shows_a_fault(const Result& result) { return is_failure(result.status) && !passes_unexpectedly(result); }

/// A kind may follow the size, as a wrong tail that is all of a short tensor does, so only tensors count.
Sighting sighting_of(const Result& result) {
  if (!shows_a_fault(result)) return {result.status == Status::skipped ? Seen::refused : Seen::agreed};
  return {Seen::suspect, result.status == Status::error ? "" : "fails in " + result.findings.front().tensor};
}

class Sweeper {
 public:
  Sweeper(const Grid& grid, const RunOptions& options, const Result& blank, const PointRunner& run)
      : grid_(grid),
        options_(options),
        blank_(blank),
        run_(run),
        search_(
            {.describe = [this](const Parameters& point) { return Activity{.text = "at " + name_of(point)}; },
             .screen = [this](const Parameters& point) { return screen(point); }},
            {}, options.lost, 0) {
    for (std::size_t axis = 0; axis < grid.axes().size(); ++axis) {
      const Swept& swept = grid.axes()[axis];
      const std::vector<std::size_t> telling = grid.telling_values(axis);
      Choice& choice = choices_.emplace_back(Choice{swept.name, swept.values});
      for (std::size_t rank = 0; rank < swept.values.size(); ++rank) {
        if (rank < smallest_values_tried || std::ranges::binary_search(telling, rank))
          choice.landmarks.push_back(rank);
      }
    }
  }

  Result run() {
    const Parameters defaults = grid_.parameters(grid_.defaults());
    if (visit(defaults).status == Status::error) return conclude(defaults, Stop::failure);
    const std::vector<GridPoint> points = points_to_run(grid_, options_);
    for (const GridPoint& point : points) {
      // Each further crash would cost a process, and run every point before it again.
      if (!has_crashed_) visit(grid_.parameters(point));
    }
    forgive_passes();
    forgive_idle_options();
    const Parameters gravest = gravest_point(defaults);
    if (!shows_a_fault(results_.at(gravest))) {
      double size = 1;
      for (const Swept& axis : grid_.axes()) size *= static_cast<double>(axis.values.size());
      return conclude(gravest, static_cast<double>(points.size()) < size ? Stop::budget : Stop::complete);
    }
    const Parameters smallest = search_.shrink(gravest, choices_);
    visit(smallest);
    const Finding summary = what_matters(smallest);
    forgive_passes();
    Result result = conclude(smallest, Stop::failure);
    add_findings(result, {summary}, options_.strict);
    return result;
  }

 private:
  Sighting screen(const Parameters& point) {
    Result& result = results_[point] = blank_;
    result.parameters = point;
    run_(result);
    // In case there is no time for the other points.
    if (result.status == Status::fail && !passes_unexpectedly(result)) Listener<Result>::announce(result);
    return sighting_of(result);
  }

  const Result& visit(const Parameters& point) {
    if (search_.visit(point) == Seen::lost) {
      conclude_loss(results_[point] = blank_, *search_.loss_at(point));
      has_crashed_ = true;
    }
    return results_.at(point);
  }

  /// A known failure need not show at every point.
  void forgive_passes() {
    const auto shows = [](const auto& entry) {
      return entry.second.status == Status::known_failure || shows_a_fault(entry.second);
    };
    if (std::ranges::none_of(results_, shows)) return;
    for (auto& [point, result] : results_) {
      exempt(result, exemptions::fails_elsewhere,
             [](const Finding& finding) { return finding.kind == kinds::unexpected_pass; });
    }
  }

  /// One parameter may switch off what an option governs, so an option need have an effect at one point only.
  void forgive_idle_options() {
    std::map<std::string, std::size_t> times_idle;
    std::size_t judged = 0;
    for (const auto& [point, result] : results_) {
      if (result.status == Status::error) return;
      judged += result.status == Status::pass || result.status == Status::fail;
      for (const Finding& finding : result.findings) {
        if (finding.severity != Severity::failure) continue;
        if (finding.kind != kinds::ignored_option) return;
        ++times_idle[finding.message];
      }
    }
    for (auto& [point, result] : results_) {
      exempt(result, exemptions::acts_elsewhere,
             [&](const Finding& finding) { return times_idle.at(finding.message) < judged; });
    }
  }

  std::vector<std::int64_t> ranks_of(const Parameters& point) const {
    std::vector<std::int64_t> ranks(choices_.size());
    std::ranges::transform(choices_, ranks.begin(),
                           [&](const Choice& choice) { return choice.rank(point.at(choice.name)); });
    return ranks;
  }

  /// From small to large.
  std::vector<Parameters> points_run() const {
    std::vector<Parameters> points;
    points.reserve(results_.size());
    for (const auto& [point, result] : results_) points.push_back(point);
    std::ranges::sort(points, {}, [&](const Parameters& point) { return ranks_of(point); });
    return points;
  }

  /// Among equals the defaults if they are no failure, and else the smallest.
  Parameters gravest_point(const Parameters& defaults) const {
    const Parameters gravest = std::ranges::max(
        points_run(), {}, [&](const Parameters& point) { return gravity(results_.at(point).status); });
    const Status status = results_.at(gravest).status;
    return results_.at(defaults).status == status && !is_failure(status) ? defaults : gravest;
  }

  /// Varies one parameter at a time. The values that are shown are the nearest.
  Finding what_matters(const Parameters& failing) {
    const Status status = results_.at(failing).status;
    std::string text;
    for (std::size_t axis = 0; axis < choices_.size() && !has_crashed_; ++axis) {
      const Choice& choice = choices_[axis];
      const std::vector<std::size_t> telling = grid_.telling_values(axis);
      const std::size_t own = choice.rank(failing.at(choice.name));
      std::set<std::size_t> ranks(telling.begin(), telling.end());
      ranks.insert({own, own - (own > 0)});
      std::vector<std::string> fails;
      std::vector<std::string> passes;
      Parameters point = failing;
      for (const std::size_t rank : ranks) {
        if (fails.size() >= most_values_shown || has_crashed_) break;
        const std::string& value = point[choice.name] = choice.values[rank];
        const Result& result = visit(point);
        if (result.status == Status::pass || passes_unexpectedly(result)) {
          passes.push_back(value);
        } else if (result.status == status) {
          fails.push_back(value);
        }
      }
      if (passes.empty()) continue;
      text += phrase("{}fails for {} {}; passes for {}", text.empty() ? "" : ". It ", choice.name,
                     listed(fails, most_values_shown), listed(passes, 2 * most_values_shown));
    }
    if (!text.empty()) text = ". From there it " + text;
    if (text.empty() && !has_crashed_) text = ". No change of one parameter makes it pass";
    return {.kind = kinds::sweep,
            .message = phrase("the smallest failing point is {}{}", name_of(failing), text)};
  }

  std::string name_of(const Parameters& point) const {
    std::vector<std::string> settings;
    settings.reserve(grid_.axes().size());
    for (const Swept& axis : grid_.axes()) settings.push_back(axis.name + "=" + point.at(axis.name));
    return listed(settings);
  }

  void take_warnings(Result& total, const Parameters& point, const Result& result) const {
    for (Finding finding : result.findings) {
      const auto repeats = [&](const Finding& known) {
        return known.kind == finding.kind && known.tensor == finding.tensor;
      };
      const bool is_record = finding.fingerprint != nullptr;
      if (!is_record &&
          (finding.severity != Severity::warning || std::ranges::any_of(total.findings, repeats)))
        continue;
      if (!is_record) finding.message += phrase(" (at {})", name_of(point));
      finding.point.insert(point.begin(), point.end());
      total.findings.push_back(std::move(finding));
    }
    for (NotMeasured gap : result.not_measured) {
      const auto is_listed = [&] {
        return std::ranges::count(total.not_measured, gap.what, &NotMeasured::what) > 0;
      };
      if (result.status == Status::skipped && !(total.status == Status::skipped && is_listed()))
        gap.what = "at " + name_of(point);
      if (!is_listed()) total.not_measured.push_back(std::move(gap));
    }
  }

  Result conclude(const Parameters& chosen, Stop stop) const {
    Result total = results_.at(chosen);
    const bool passes = total.status == Status::pass;
    if (passes || total.status == Status::skipped) total.parameters = options_.parameters;
    for (Finding& finding : total.findings) {
      if (finding.severity == Severity::failure) finding.point.insert(chosen.begin(), chosen.end());
    }
    for (const Parameters& point : points_run()) {
      const Result& result = results_.at(point);
      total.sweep.push_back({point, result.status, result.reason.substr(0, result.reason.find('\n'))});
      if (point == chosen) continue;
      total.evaluations += result.evaluations;
      for (const auto& [name, calls] : result.fallbacks) total.fallbacks[name] += calls;
      take_warnings(total, point, result);
      if (!passes || result.status != Status::pass) continue;
      total.resolution = std::max(total.resolution, result.resolution);
      for (const auto& [type, resolution] : result.resolutions)
        total.resolutions[type] = std::max(total.resolutions[type], resolution);
    }
    std::ranges::stable_sort(total.findings, {}, &Finding::severity);
    total.stopped = to_string(stop);
    return total;
  }

  const Grid& grid_;
  const RunOptions& options_;
  const Result& blank_;
  const PointRunner& run_;
  Search search_;
  std::vector<Choice> choices_;
  std::map<Parameters, Result> results_;
  bool has_crashed_ = false;
};

}  // namespace

std::vector<GridPoint> points_to_run(const Grid& grid, const RunOptions& options) {
  return grid.sample(std::max<std::size_t>(options.samples.value_or(default_samples * options.effort), 1),
                     Key(options.seed).fork("sweep"));
}

Result run_sweep(const Grid& grid, const RunOptions& options, const Result& blank, const PointRunner& run) {
  return Sweeper(grid, options, blank, run).run();
}

}  // namespace gradgate
