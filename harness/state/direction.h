// A random direction through some elements of a subject's tensors.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/noise.h"
#include "core/slot.h"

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

/// Fills in new values for one chunk of a part.
using Move = std::function<void(const Part& part, Range chunk, std::span<double> moved)>;

/// Large tensors are read and written in pieces that stay in the processor's cache.
inline constexpr std::int64_t chunk_size = 1 << 15;

template <class Visit>
void for_each_chunk(Range range, const Visit& visit) {
  for (std::int64_t begin = range.begin; begin < range.end; begin += chunk_size) {
    visit(Range{begin, std::min(begin + chunk_size, range.end)});
  }
}

}  // namespace gradgate
