#include "harness/subject/snapshot.h"

#include <array>
#include <bit>
#include <cmath>

#include "harness/subject/magnitude.h"
#include "harness/subject/vectorised.h"

namespace gradgate {
namespace {

/// Larger values are taken for masks, which say nothing of the rest's size.
constexpr double least_mask = 1e6;

/// The sum of squares and the count of the values in each binade below `least_mask`.
class Binades {
 public:
  static constexpr std::size_t first_of_masks = 10;
  static constexpr double least_that_may_mask = 1 << (first_of_masks - 1);

  /// Of several values, if none may be a mask, only the largest decides the binade.
  void add(double largest, double squares, double count) {
    const int exponent = static_cast<int>(std::bit_cast<std::uint64_t>(largest) >> 52) - 1023;
    const std::size_t binade = std::max(exponent + 1, 0);
    squares_[binade] += squares;
    counts_[binade] += count;
  }

  double level() const {
    constexpr std::size_t gap = 7;
    double squares = 0;
    double count = 0;
    for (std::size_t binade = 0, last = 0; binade < counts_.size(); ++binade) {
      if (counts_[binade] == 0) continue;
      if (binade >= first_of_masks && binade > last + gap && squares > 0) break;
      squares += squares_[binade];
      count += counts_[binade];
      last = binade;
    }
    return count > 0 ? std::sqrt(squares / count) : 0;
  }

 private:
  std::array<double, 22> squares_{};  ///< The first is for all below 1.
  std::array<double, 22> counts_{};
};

struct Extent {
  double largest;  ///< NaN if any value is.
  std::int64_t nonzero;
};

Extent extent_of(std::span<const double> values) {
  return vectorised([=] {
    // As integers, magnitudes keep their order, and NaN comes after them.
    std::int64_t largest = 0;
    std::int64_t nonzero = 0;
    for (const double value : values) {
      const auto size = std::bit_cast<std::int64_t>(std::abs(value));
      largest = std::max(largest, size);
      nonzero += size != 0;
    }
    return Extent{std::bit_cast<double>(largest), nonzero};
  });
}

double deviation(double expected, double actual, double level) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) return 0;
  // A mask at the end of the range is the same mask in any type.
  if (!ordinary(expected) && !ordinary(actual) && expected * actual > 0) return 0;
  const double relative = std::abs(actual - expected) / std::max(std::abs(expected), level);
  return std::isnan(relative) ? INFINITY : relative;
}

template <class Formula>
void zip_with(std::span<double> left, std::span<const double> right, Formula formula) {
  vectorised([=] {
    for (std::size_t i = 0; i < left.size(); ++i) left[i] = formula(left[i], right[i]);
  });
}

void zip_into(std::span<double> left, Zip how, std::span<const double> right) {
  switch (how) {
    case Zip::sum:
      return zip_with(left, right, std::plus());
    case Zip::difference:
      return zip_with(left, right, std::minus());
    case Zip::product:
      return zip_with(left, right, [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; });
    case Zip::mask:
      return zip_with(left, right, [](double x, double y) { return y == 0 ? 0 : x; });
    case Zip::sign:
      return zip_with(left, right, [](double x, double y) { return std::copysign(x, y == 0 ? x : y); });
  }
}

void count(Occurrences& found, bool occurs, std::int64_t position) {
  if (occurs && found.count++ == 0) found.first = position;
}

}  // namespace

Numbers Snapshot::numbers(Range range, Values& scratch) const {
  scratch.resize(range.size());
  read(range.begin, scratch);
  return std::span<const double>(scratch);
}

std::span<const double> Snapshot::chunk(Range range, Values& scratch) const {
  const Numbers kept = numbers(range, scratch);
  if (const auto* doubles = std::get_if<std::span<const double>>(&kept)) return *doubles;
  scratch.resize(range.size());
  convert(kept, scratch);
  return scratch;
}

double Snapshot::at(std::int64_t position) const {
  double value = 0;
  read(position, {&value, 1});
  return value;
}

Summary Snapshot::summarise() const {
  Summary summary;
  Binades unmasked;
  Values scratch;
  for_each_chunk({0, size()}, [&](Range range) {
    const std::span values = chunk(range, scratch);
    if (const Extent extent = extent_of(values); extent.largest < Binades::least_that_may_mask) {
      const double squares = dot(values, values);
      summary.norm += squares;
      unmasked.add(extent.largest, squares, static_cast<double>(values.size()));
      summary.largest = std::max(summary.largest, extent.largest);
      if (summary.nonzero.count == 0 && extent.nonzero > 0) {
        const auto first = std::ranges::find_if(values, [](double value) { return value != 0; });
        summary.nonzero.first = range.begin + (first - values.begin());
      }
      summary.nonzero.count += extent.nonzero;
      return;
    }
    std::int64_t position = range.begin;
    for (const double value : values) {
      const double size = std::abs(value);
      summary.norm += value * value;
      if (size < least_mask) {
        unmasked.add(size, size * size, 1);
      } else {
        count(summary.nan, std::isnan(value), position);
        count(summary.not_finite, !std::isfinite(value), position);
      }
      if (size > summary.largest && ordinary(size)) summary.largest = size;
      count(summary.nonzero, value != 0, position++);
    }
  });
  summary.level = unmasked.level();
  summary.norm = std::sqrt(summary.norm);
  return summary;
}

double Snapshot::typical() const {
  return typical_magnitude(size(), [&](std::int64_t position) { return at(position); });
}

std::optional<std::int64_t> Snapshot::first_difference(const Snapshot& other) const {
  std::optional<std::int64_t> found;
  if (&other == this) return found;
  Values ours;
  Values theirs;
  for_each_chunk({0, size()}, [&](Range range) {
    if (found || same_bits(numbers(range, ours), other.numbers(range, theirs))) return;
    const std::span left = chunk(range, ours);
    const std::span right = other.chunk(range, theirs);
    const auto same = [](double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); };
    const auto differs = std::ranges::mismatch(left, right, same).in1;
    if (differs != left.end()) found = range.begin + (differs - left.begin());
  });
  return found;
}

Gap Snapshot::compare(const Snapshot& actual, double level, double tolerance) const {
  Gap gap;
  double squares = 0;
  Values ours;
  Values theirs;
  for_each_chunk({0, size()}, [&](Range range) {
    const std::span expected = chunk(range, ours);
    const std::span found = actual.chunk(range, theirs);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const double error = std::abs(found[i] - expected[i]);
      if (error > 0 && ordinary(expected[i])) {
        const double share = error / std::max(level, std::abs(expected[i]) / 64);
        squares += share * share;
      }
      // Most elements are neither the worst nor beyond, which shows without a division.
      if (error <= std::min(gap.worst, tolerance) * level) continue;
      const double here = deviation(expected[i], found[i], level);
      gap.beyond += here > tolerance;
      if (here > gap.worst) gap = {here, range.begin + static_cast<std::int64_t>(i), gap.beyond};
    }
  });
  gap.overall = std::isinf(gap.worst) ? INFINITY : std::sqrt(squares / std::max<double>(1, size()));
  return gap;
}

double Snapshot::project(const Snapshot& point, const TensorDirection& direction) const {
  double sum = 0;
  Values ours;
  Values base;
  for_each_chunk(direction.range, [&](Range range) {
    sum += direction.slope(range.begin, point.numbers(range, base), numbers(range, ours));
  });
  return sum;
}

SnapshotPtr Snapshot::scaled(double factor) const {
  return hold(size(), [&](std::int64_t offset, std::span<double> values) {
    read(offset, values);
    for (double& value : values) value *= factor;
  });
}

SnapshotPtr Snapshot::along(const TensorDirection& direction) const {
  return hold(size(), [&](std::int64_t offset, std::span<double> values) {
    read(offset, values);
    direction.components(offset, values, values);
  });
}

SnapshotPtr Snapshot::zip(Zip how, const Snapshot& other) const {
  Values theirs;
  return hold(size(), [&](std::int64_t offset, std::span<double> values) {
    read(offset, values);
    zip_into(values, how, other.chunk({offset, offset + std::ssize(values)}, theirs));
  });
}

Values Snapshot::sums(std::int64_t width, bool by_row) const {
  Values totals(by_row ? size() / width : width);
  Values scratch;
  for_each_chunk({0, size()}, [&](Range range) {
    std::int64_t row = range.begin / width;
    std::int64_t column = range.begin % width;
    for (const double value : chunk(range, scratch)) {
      totals[by_row ? row : column] += value;
      if (++column < width) continue;
      column = 0;
      ++row;
    }
  });
  return totals;
}

Values values_of(const Snapshot& snapshot) {
  Values values(snapshot.size());
  snapshot.read(0, values);
  return values;
}

}  // namespace gradgate
