#include "harness/slopes/integral.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/base/phrase.h"
#include "harness/compare/observation.h"
#include "harness/slopes/segments.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

/// One line is aligned with the response, and finds wrong factors. The others are random, and find the rest.
constexpr std::size_t line_count = 5;
/// All four random lines show an error this many times smaller than it is less than once in a thousand.
constexpr double line_loss = 5;
/// With fewer outputs, it is the direction that is aligned, and not the weighting.
constexpr double few_outputs = 16;

/// The mean over a line's segments, relative to its size.
struct Mean {
  double change = 0;
  double gap = 0;    ///< Backward's claim less the change.
  double doubt = 0;  ///< The gap's standard error.
  double floor = 0;
  double size = 0;
};
using Means = std::vector<Mean>;

class Integrator {
 public:
  Integrator(Rig& rig, std::size_t slot, const SnapshotPtr& part)
      : segments_(rig, slot, part),
        key_(rig.trial().key().fork("integral").fork(rig.slots()[slot].name)),
        precision_(rig.precision()),
        floor_(std::max(integral_floor(precision_), rig.trial().tolerance_of(rig.slots()[slot]))),
        widest_(part ? 0.5 : 0.25) {}

  Integral run() {
    const double least = std::clamp(32 * epsilon(precision_), 2e-3, widest_);
    const SnapshotPtr direction = segments_.direction(key_);
    const double rounding = rounding_of(segments_.measured());
    double reach = widest_;
    std::optional<Values> response;
    while (!(response = segments_.response(direction, reach))) {
      reach /= 4;
      if (reach < 4 * epsilon(precision_) + 1e-5) return {.obstacle = Obstacle::domain};
    }
    const Values weights = random_weights(key_);
    const SnapshotPtr gradient = segments_.gradient(weights);
    const double claim = 2 * reach * direction->zip(Zip::product, *gradient)->summarise().norm;
    if (norm(*response) == 0 && claim == 0) return {.verdict = Verdict::inert};
    if (norm(*response) == 0)
      return {.obstacle = claim > 8 * rounding ? Obstacle::flat : Obstacle::precision};
    // No wider than rounding needs, since curvature and kinks cost samples.
    reach = std::clamp(reach * 20 * rounding / (integral_floor(precision_) * norm(*response)),
                       std::min(least, reach), reach);

    Integral best{.obstacle = Obstacle::domain};
    for (const double tried : {reach, reach / 4, reach / 16}) {
      if (tried < 2 * epsilon(precision_) || !choose_lines(direction, weights, gradient, tried)) continue;
      const Integral found = judge(tried);
      if (found.verdict == Verdict::fail) return found;
      if (best.verdict == Verdict::pass &&
          !(found.verdict == Verdict::pass && found.resolution < best.resolution))
        break;
      best = found;
      const bool is_rounding = line_loss * 2 * rounding > 0.1 * found.resolution * norm(*response);
      if (found.resolution > 0 && (found.resolution < 0.3 || is_rounding)) break;
    }
    return best;
  }

 private:
  double rounding_of(const Values& weights) const {
    return epsilon(precision_) / 2 * segments_.height(weights);
  }

  Values random_weights(Key key) const {
    Values weights(segments_.measured().size());
    draw(key.fork("weights"), 0, weights);
    std::ranges::transform(weights, segments_.measured(), weights.begin(), std::multiplies());
    round_to(precision_, weights);
    return weights;
  }

  bool choose_lines(const SnapshotPtr& direction, const Values& weights, const SnapshotPtr& gradient,
                    double reach) {
    Line aligned{direction, weights};
    if (dot(segments_.measured(), segments_.measured()) < few_outputs) {
      aligned.direction = direction->zip(Zip::sign, *gradient);
    } else {
      // From a segment that is not one of those measured, so that its rounding is not theirs.
      const std::optional<Values> response = segments_.response(direction, reach);
      if (!response || norm(*response) == 0) return false;
      const double unit = root_mean_square(*response);
      std::ranges::transform(*response, aligned.weights.begin(),
                             [&](double change) { return change / unit; });
      round_to(precision_, aligned.weights);
    }
    lines_ = {std::move(aligned)};
    while (lines_.size() < line_count) {
      const Key key = key_.fork(lines_.size());
      lines_.push_back({segments_.direction(key), random_weights(key)});
    }
    return true;
  }

  /// Nothing if too many segments leave the domain.
  std::optional<Means> measure(double reach, int count, int samples) {
    Means means;
    for (const Line& line : lines_) {
      Values gaps;
      Mean mean;
      for (int segment = 0; segment < count; ++segment) {
        const auto crossing = segments_.cross(line, reach, samples, key_.fork("segment").fork(++crossed_));
        if (!crossing) continue;
        gaps.push_back(crossing->claimed - crossing->change);
        mean.change += crossing->change;
        mean.size += crossing->size;
      }
      if (4 * std::ssize(gaps) < 3 * count) return std::nullopt;
      const auto taken = static_cast<double>(gaps.size());
      mean.gap = std::accumulate(gaps.begin(), gaps.end(), 0.0) / taken;
      for (double& gap : gaps) gap -= mean.gap;
      mean.change /= taken;
      const double size = std::max({mean.size / taken, means.empty() ? std::abs(mean.change) : 0, 1e-300});
      means.push_back(
          {.change = mean.change / size,
           .gap = mean.gap / size,
           .doubt = norm(gaps) / std::sqrt(taken * (taken - 1)) / size,
           .floor = floor_ * std::max(0.5, std::abs(mean.change) / size) + rounding_of(line.weights) / size,
           .size = size});
    }
    return means;
  }

  static bool exceeds(const Means& means, double standard_errors) {
    return std::ranges::any_of(means, [&](const Mean& mean) {
      return std::abs(mean.gap) > standard_errors * mean.doubt + mean.floor;
    });
  }

  /// A quick round screens, and only a longer one on segments of its own can fail a tensor.
  Integral judge(double reach) {
    std::optional<Means> means = measure(reach, 6, 4);
    if (means && exceeds(*means, 1.5)) means = measure(reach, 14, 10);
    if (!means) return {.obstacle = Obstacle::domain};
    if (exceeds(*means, 5)) {
      const double jumps = segments_.jumps(lines_[1], reach) / (*means)[1].size;
      for (Mean& mean : *means) mean.floor += &mean == &means->front() ? 3 * jumps * jumps : 2 * jumps;
      if (exceeds(*means, 5) && failure(*means).error > floor_) return failure(*means);
    }
    const Mean& aligned = means->front();
    Integral found{.verdict = Verdict::pass,
                   .resolution = std::abs(aligned.gap) + 3 * aligned.doubt + aligned.floor};
    for (const Mean& mean : *means)
      found.resolution = std::max(found.resolution, line_loss * (std::abs(mean.gap) + mean.doubt));
    // A zero gradient would pass too.
    if (!(found.resolution < 1)) found.verdict = Verdict::inconclusive;
    return found;
  }

  static Integral failure(const Means& means) {
    const double excess = means.front().gap / means.front().change;
    bool explained = std::abs(means.front().gap) > 3 * means.front().doubt;
    double squares = 0;
    for (const Mean& mean : std::span(means).subspan(1)) {
      squares += mean.gap * mean.gap;
      explained = explained && std::abs(mean.gap - excess * mean.change) <= 4 * mean.doubt + mean.floor / 2;
    }
    if (explained) return {.verdict = Verdict::fail, .error = std::abs(excess), .factor = 1 + excess};
    return {.verdict = Verdict::fail,
            .error = std::max(std::abs(means.front().gap), std::sqrt(squares / (line_count - 1)))};
  }

  Segments segments_;
  Key key_;
  Dtype precision_;
  double floor_;
  double widest_;
  std::vector<Line> lines_;
  std::uint64_t crossed_ = 0;
};

}  // namespace

Integral integrate(Rig& rig, std::size_t slot, const SnapshotPtr& part) {
  return Integrator(rig, slot, part).run();
}

WeakPart weak_part(Rig& rig, std::size_t slot) {
  constexpr double weak_share_of_squares = 1.0 / 400;
  const Shape& shape = rig.slots()[slot].shape;
  if (shape.empty()) return {};
  const std::int64_t size = rig.slots()[slot].size();
  const std::int64_t width = shape.back();
  SnapshotPtr squares;
  for (const char* label : {"weak", "weak again"}) {
    rig.backward(random_upstream(rig.forward(), rig.trial().key().fork(label)));
    const SnapshotPtr gradient = rig.gradient(slot);
    const SnapshotPtr square = gradient->zip(Zip::product, *gradient);
    squares = squares ? squares->zip(Zip::sum, *square) : square;
  }
  for (const bool by_row : {true, false}) {
    const Values sums = squares->sums(width, by_row);
    const double weak = weak_share_of_squares * std::accumulate(sums.begin(), sums.end(), 0.0) /
                        static_cast<double>(sums.size());
    std::vector<std::int64_t> chosen;
    for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
      if (sums[i] < weak) chosen.push_back(i);
    }
    if (chosen.empty()) continue;
    const std::string_view noun = by_row ? "row" : shape.size() == 1 ? "element" : "column";
    const auto mark = [&](std::int64_t position, std::span<double> marks) {
      for (double& each : marks) {
        each = sums[by_row ? position / width : position % width] < weak ? 1 : 0;
        ++position;
      }
    };
    return {hold(size, mark), phrase("{} of its {} {}s, from {} {} to {}", chosen.size(), sums.size(), noun,
                                     noun, chosen.front(), chosen.back())};
  }
  return {};
}

}  // namespace gradgate
