#include "harness/slopes/locate.h"

#include <algorithm>

#include "harness/slopes/thresholds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

class Search {
 public:
  Search(Point& point, std::size_t slot, Key key, double step)
      : point_(point), slot_(slot), key_(key), step_(step) {}

  std::optional<WrongElement> run() {
    const Range whole = point_.rig.whole(slot_).range;
    const Slopes total = residual(whole);
    const auto explains_all = [&](std::int64_t position) {
      return distance(total, residual({position, position + 1})) < 0.01 * root_mean_square(total);
    };
    const std::optional<std::int64_t> suspect = zoom(whole, total);
    const bool alone = suspect && explains_all(*suspect);
    const std::int64_t position = alone ? *suspect : halve(whole, root_mean_square(total));
    std::optional<WrongElement> element = confirm(position);
    if (element) element->alone = alone || explains_all(position);
    return element;
  }

 private:
  /// Prediction minus measurement.
  Slopes residual(const std::vector<Part>& parts) {
    Slopes result = measure(point_.projector, {key_, parts}, step_).weighed;
    for (double& slope : result) slope = -slope;
    for (const Part& part : parts) add_scaled(result, part.lift, point_.predictions.along(key_, part));
    return result;
  }
  Slopes residual(Range range) { return residual(std::vector{Part{slot_, range}}); }

  /// A shortcut, for a residual that comes from one element.
  std::optional<std::int64_t> zoom(Range range, const Slopes& total) {
    while (range.size() > 1) {
      const std::int64_t count = std::min<std::int64_t>(range.size(), 64);
      const auto border = [&](std::int64_t i) { return range.begin + i * range.size() / count; };
      std::vector<Part> parts;
      parts.reserve(count);
      for (std::int64_t i = 0; i < count; ++i) parts.push_back({slot_, {border(i), border(i + 1)}});
      const auto holder = single_out(parts, total, [&](const auto& lifted) { return residual(lifted); });
      if (!holder) return std::nullopt;
      range = parts[*holder].range;
    }
    return range.begin;
  }

  std::int64_t halve(Range range, double error) {
    while (range.size() > 1) {
      const Range left{range.begin, range.begin + range.size() / 2};
      const Range right{left.end, range.end};
      const double in_left = root_mean_square(residual(left));
      // The halves' residuals add up to the whole's, so the second needs measuring only in a close call.
      const double in_right = in_left < 0.01 * error                     ? error
                              : std::abs(in_left - error) < 0.01 * error ? 0
                                                                         : root_mean_square(residual(right));
      range = in_left >= in_right ? left : right;
      error = std::fmax(in_left, in_right);
    }
    return range.begin;
  }

  std::optional<WrongElement> confirm(std::int64_t position) {
    const Part part{slot_, {position, position + 1}};
    const Slopes predicted = point_.predictions.along(std::nullopt, part);
    WrongElement element{.position = position,
                         .judgement = judge_again(point_, {std::nullopt, {part}}, predicted)};
    if (element.judgement.verdict != Verdict::fail) return std::nullopt;

    double scale = 0;
    const double value = point_.rig.point(slot_)->at(position);
    point_.rig.direction_in(std::nullopt, part).components(position, {&value, 1}, {&scale, 1});
    const double per_element = point_.projector.gain() / scale;
    const Rung& best = *std::ranges::min_element(element.judgement.ladder, {}, [&](const Rung& rung) {
      return std::abs(rung.step - element.judgement.step);
    });
    element.analytic = best.analytic * per_element;
    element.numeric = best.numeric * per_element;
    element.bracket = {best.bracket[0] * per_element, best.bracket[1] * per_element};
    return element;
  }

  Point& point_;
  std::size_t slot_;
  Key key_;
  double step_;
};

}  // namespace

std::optional<std::size_t> single_out(std::vector<Part> parts, const Slopes& total,
                                      const Residual& residual) {
  const double spacing = 1 / static_cast<double>(parts.size());
  const auto factor = [&](std::size_t place) { return 1 + static_cast<double>(place) * spacing; };
  for (std::size_t place = 0; place < parts.size(); ++place) parts[place].lift *= factor(place);
  const Slopes lifted = residual(parts);
  for (std::size_t place = 0; place < parts.size(); ++place) {
    Slopes rest = lifted;
    add_scaled(rest, -factor(place), total);
    if (norm(rest) < 0.1 * spacing * norm(total)) return place;
  }
  return std::nullopt;
}

std::optional<WrongElement> locate(Point& point, std::size_t slot, const Judgement& whole) {
  // A step that crosses a kink can send the search down the wrong half, and so can rounding. The first needs
  // a narrower step and the second a wider one.
  const double other_step = is_float64(point.projector.epsilon()) ? whole.step / 16 : whole.step * 4;
  const Key key = point.projector.direction_key(whole.direction);
  if (auto element = Search(point, slot, key, whole.step).run()) return element;
  return Search(point, slot, key.fork("again"), std::min(other_step, widest_step)).run();
}

}  // namespace gradgate
