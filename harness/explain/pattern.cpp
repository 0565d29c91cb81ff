#include "harness/explain/pattern.h"

#include <algorithm>
#include <cmath>

#include "harness/base/phrase.h"
#include "harness/explain/extent.h"
#include "harness/subject/kinds.h"
#include "harness/subject/magnitude.h"

namespace gradgate {
namespace {

struct Sums {
  double expected = 0;
  double actual = 0;
  double overlap = 0;
  double error = 0;
  double worst = 0;
  std::int64_t position = 0;
};

/// Visits each element that differs or is ordinary, with its error: infinite if it is not a number.
template <class Visit>
void for_each_pair(const Snapshot& expected, const Snapshot& actual, double level, const Visit& visit) {
  Values ours;
  Values theirs;
  for_each_chunk({0, expected.size()}, [&](Range range) {
    const std::span wanted = expected.chunk(range, ours);
    const std::span found = actual.chunk(range, theirs);
    for (std::int64_t i = 0; i < range.size(); ++i) {
      const bool masked = std::abs(wanted[i]) > mask_ratio * level && level > 0;
      if (std::isnan(wanted[i]) || (masked && (found[i] == wanted[i] || found[i] / wanted[i] > 0.5)))
        continue;
      const double error = std::abs(found[i] - wanted[i]);
      visit(range.begin + i, wanted[i], found[i], std::isnan(error) ? INFINITY : error);
    }
  });
}

/// Such as "[:, 8 to 9, :]".
std::string describe_box(const Shape& first, const Shape& last, const Shape& shape) {
  std::string text;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    text += axis == 0 ? "" : ", ";
    if (first[axis] == 0 && last[axis] == shape[axis] - 1) {
      text += ":";
    } else {
      text += first[axis] == last[axis] ? std::to_string(first[axis])
                                        : phrase("{} to {}", first[axis], last[axis]);
    }
  }
  return "[" + text + "]";
}

}  // namespace

Finding find_pattern(const Reading& expected, const Snapshot& actual, double noise) {
  const double level = expected.values->summarise().level;
  Sums sums;
  for_each_pair(*expected.values, actual, level,
                [&](std::int64_t position, double wanted, double found, double error) {
                  if (error > sums.worst) sums.position = position;
                  sums.worst = std::max(sums.worst, error);
                  sums.expected += wanted * wanted;
                  sums.actual += found * found;
                  sums.overlap += wanted * found;
                  sums.error += error * error;
                });

  const Shape& shape = expected.shape;
  const double least = std::min(std::max(4 * noise * level, sums.worst / 100), sums.worst / 2);
  HeatMapper mapper(shape);
  Shape first = shape;
  Shape last(shape.size());
  std::int64_t wrong = 0;
  for_each_pair(*expected.values, actual, level, [&](std::int64_t position, double, double, double error) {
    if (error < least || error == 0) return;
    ++wrong;
    mapper.mark(position, std::fmin(error / level, 1e9));
    const Shape index = unravel(position, shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      first[axis] = std::min(first[axis], index[axis]);
      last[axis] = std::max(last[axis], index[axis]);
    }
  });

  Finding finding{.tensor = expected.name,
                  .kind = kinds::mismatch,
                  .shape = shape,
                  .index = unravel(sums.position, shape),
                  .heat_map = mapper.map()};
  const double relative = std::sqrt(sums.error / sums.expected);
  if (std::isfinite(relative)) finding.error = relative;
  const double factor = sums.overlap / sums.expected;
  const double left = std::sqrt(std::max(0.0, sums.actual / sums.expected - factor * factor));
  const auto name = [&](Kind kind, const std::string& pattern) {
    finding.kind = kind;
    finding.message = phrase("{}: {:.7g} at {} instead of {:.7g}", pattern, actual.at(sums.position),
                             to_string(*finding.index), expected.values->at(sums.position));
  };
  if (sums.actual == 0) {
    name(kinds::zero, "is all zeros");
  } else if (actual.size() > 1 && left <= std::min(std::max(2 * noise, 0.01 * relative), relative / 2)) {
    const int digits = std::clamp(2 - static_cast<int>(std::floor(std::log10(std::abs(factor - 1)))), 3, 12);
    if (std::abs(factor + 1) < 0.01 + noise) {
      name(kinds::sign, "has the wrong sign");
    } else {
      name(kinds::scaled, phrase("is {:.{}g} times what it should be", factor, digits));
    }
  } else if (wrong > 0 && describe_box(first, last, shape).find_first_of("0123456789") != std::string::npos) {
    name(kinds::localised, phrase("is wrong in {} of {} elements, all within {}", wrong, actual.size(),
                                  describe_box(first, last, shape)));
  } else {
    name(kinds::mismatch,
         finding.error ? phrase("is {} off, in {} of {} elements", percent(relative), wrong, actual.size())
                       : phrase("is wrong in {} of {} elements", wrong, actual.size()));
  }
  return finding;
}

}  // namespace gradgate
