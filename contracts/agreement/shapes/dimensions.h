// The axes of a layer's inputs that may take other lengths, and the lengths worth trying.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "contracts/agreement/shapes/example.h"

namespace gradgate {

/// Axes that are resized together.
struct Dimension {
  struct Axis {
    std::size_t slot = 0;
    std::size_t place = 0;
    bool operator==(const Axis&) const = default;
  };

  std::string name;  ///< Such as "time", or "axis 1 of input0".
  std::vector<Axis> axes;
  std::int64_t length = 0;  ///< In the example.
  std::int64_t least = 1;
  bool partial = false;     ///< Other axes have the same length, and keep it.
  bool in_weights = false;  ///< So has an axis of a parameter or buffer.
  /// A floating vector, such as a scale for each channel, is parted from an axis of its length.
  bool parts_vector = false;
};

/// The declared ones. Without a declaration, axes of equal length together, then those in the same place of
/// each input, then each alone. The axes of `pinned` slots are left out.
std::vector<Dimension> find_dimensions(const Example& example, const std::string& declared,
                                       const std::set<std::size_t>& pinned);

/// Those around the example's, which are always tried, from small to large.
std::vector<std::int64_t> nearby_lengths(const Dimension& dimension);

/// Those just past powers of two, ending with one at which an input has more than 2^16 elements.
std::vector<std::int64_t> growing_lengths(const Dimension& dimension, std::span<const Slot> slots);

}  // namespace gradgate
