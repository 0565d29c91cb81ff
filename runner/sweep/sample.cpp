#include "runner/sweep/sample.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <set>
#include <utility>

namespace gradgate {
namespace {

constexpr std::size_t longest_short_list = 12;
constexpr std::size_t candidates_for_each_point = 64;

std::optional<double> number_in(const std::string& text) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, number);
  return read.ec == std::errc() && read.ptr == end ? std::optional(number) : std::nullopt;
}

/// Where tiles and vectors end.
bool is_awkward(const std::string& text) {
  const double number = number_in(text).value_or(0);
  if (!(number >= 7 && number < 1e18)) return false;
  const auto size = static_cast<std::uint64_t>(number);
  return std::has_single_bit(size - 1) || std::has_single_bit(size) || std::has_single_bit(size + 1);
}

/// Two values, each as its axis and its index. A single value is paired with itself.
using Pair = std::array<std::size_t, 4>;

std::vector<Pair> pairs_in(const GridPoint& point) {
  std::vector<Pair> pairs;
  for (std::size_t one = 0; one < point.size(); ++one) {
    for (std::size_t other = one; other < point.size(); ++other)
      pairs.push_back({one, point[one], other, point[other]});
  }
  return pairs;
}

}  // namespace

Grid::Grid(const std::vector<Swept>& sweep, Parameters set) : set_(std::move(set)) {
  for (Swept swept : sweep) {
    if (set_.contains(swept.name)) continue;
    if (std::ranges::count(swept.values, swept.usual) == 0) {
      const auto is_larger = [&](const std::string& value) {
        return number_in(value) >= number_in(swept.usual);
      };
      swept.values.insert(std::ranges::find_if(swept.values, is_larger), swept.usual);
    }
    axes_.push_back(std::move(swept));
  }
}

GridPoint Grid::defaults() const {
  GridPoint point;
  for (const Swept& axis : axes_)
    point.push_back(std::ranges::find(axis.values, axis.usual) - axis.values.begin());
  return point;
}

Parameters Grid::parameters(const GridPoint& point) const {
  Parameters all = set_;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis)
    all[axes_[axis].name] = axes_[axis].values[point[axis]];
  return all;
}

std::vector<std::size_t> Grid::telling_values(std::size_t axis) const {
  const std::vector<std::string>& values = axes_[axis].values;
  std::vector<std::size_t> telling;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values.size() <= longest_short_list || i < 3 || i + 1 == values.size() ||
        values[i] == axes_[axis].usual || is_awkward(values[i]))
      telling.push_back(i);
  }
  return telling;
}

std::vector<GridPoint> Grid::sample(std::size_t budget, Key key) const {
  std::uint64_t draws = 0;
  const auto below = [&](std::size_t bound) { return key.fork(draws++).bits() % bound; };
  std::vector<std::vector<std::size_t>> telling;
  std::size_t size = 1;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    telling.push_back(telling_values(axis));
    size = std::min(size * axes_[axis].values.size(), budget);
  }
  std::set<Pair> singles;
  std::set<Pair> pairs;
  for (std::size_t one = 0; one < axes_.size(); ++one) {
    for (const std::size_t value : telling[one]) {
      singles.insert({one, value, one, value});
      for (std::size_t other = one + 1; other < axes_.size(); ++other) {
        for (const std::size_t beside : telling[other]) pairs.insert({one, value, other, beside});
      }
    }
  }
  const auto gain = [&](const GridPoint& point) {
    std::pair<std::size_t, std::size_t> counts;
    for (const Pair& pair : pairs_in(point)) {
      counts.first += singles.count(pair);
      counts.second += pairs.count(pair);
    }
    return counts;
  };
  // Each candidate holds something that is still missing, so every point makes progress.
  const auto candidate = [&] {
    const std::set<Pair>& missing = singles.empty() ? pairs : singles;
    GridPoint point;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      point.push_back(missing.empty() ? below(axes_[axis].values.size())
                                      : telling[axis][below(telling[axis].size())]);
    }
    if (missing.empty()) return point;
    const auto [one, value, other, beside] =
        *std::next(missing.begin(), static_cast<std::ptrdiff_t>(below(missing.size())));
    point[one] = value;
    point[other] = beside;
    return point;
  };
  std::vector<GridPoint> points;
  for (GridPoint best = defaults(); points.size() < size;) {
    if (std::ranges::count(points, best) == 0) points.push_back(best);
    for (const Pair& pair : pairs_in(best)) {
      singles.erase(pair);
      pairs.erase(pair);
    }
    best = candidate();
    for (std::size_t i = 1; i < candidates_for_each_point && !pairs.empty(); ++i) {
      if (GridPoint other = candidate(); gain(other) > gain(best)) best = std::move(other);
    }
  }
  return points;
}

}  // namespace gradgate
