// Random directions through a tensor, which are drawn again wherever they are needed.
#pragma once

#include <cmath>
#include <optional>
#include <span>

#include "harness/subject/magnitude.h"
#include "harness/subject/noise_tables.h"
#include "harness/subject/numbers.h"

namespace gradgate {

/// A direction through part of one tensor. Its component at position i is
///
///     draw(key)[i] * max(|point[i]|, least)
///
/// and 0 outside `range` or `columns`, inside `held`, and where the point is not ordinary. The scale is each
/// element's own, since one step for the whole tensor would suit either a mask of -1e9 or the rest.
struct TensorDirection {
  std::optional<Key> key;  ///< Empty for the direction that raises every element alike.
  Range range;
  double least = 1;
  Range held;
  std::optional<Range> columns;  ///< Positions along the last axis, whose length is `width`.
  std::int64_t width = 1;

  // Below, `point` holds the point's values from position `offset` on.

  void components(std::int64_t offset, std::span<const double> point, std::span<double> into) const;
  /// The dot product with as many numbers of a gradient. A component of 0 cancels NaN.
  double slope(std::int64_t offset, const Numbers& point, const Numbers& gradient) const;

  /// Calls `visit` with each run of random numbers among `count` from `offset` on, and its place among them.
  /// They are 0 where nothing moves.
  template <class Visit>
  void for_each_run(std::int64_t offset, std::int64_t count, const Visit& visit) const {
    for (std::int64_t done = 0; done < count;) {
      const noise::Run run = run_at(offset + done, count - done);
      visit(run, Range{done, done + run.length});
      done += run.length;
    }
  }
  noise::Run run_at(std::int64_t position, std::int64_t most) const;
};

/// What a direction multiplies its random number by, at an element of this value.
inline double scale_at(double value, double least) {
  const double size = std::abs(value);
  return ordinary(size) ? (size < least ? least : size) : 0.0;
}

}  // namespace gradgate
