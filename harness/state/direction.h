// A random direction through some elements of a subject's tensors.
#pragma once

#include <cstdint>

#include <optional>

#include <vector>

#include "harness/subject/displacement.h"

namespace gradgate {

/// Some elements of one slot.
struct Part {
  std::size_t slot = 0;
  Range range;
  std::optional<Range> columns;  ///< Only these positions of the last axis.
  double lift = 1;               ///< It moves this many times as far as the step says.
  bool operator==(const Part&) const = default;
};

/// Each element's component depends only on the key, its tensor's name and its position. So the direction
/// through a range is the sum of those through its halves.
struct Direction {
  std::optional<Key> key;  ///< Empty for the direction that raises every element alike.
  std::vector<Part> parts;
};

/// What is done to one slot.
struct Shift {
  std::size_t slot = 0;
  Displacement by;
};

}  // namespace gradgate
