// The axes of a layer's inputs that may take other lengths.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "contracts/agreement/inputs/example.h"

namespace gradgate {

/// Axes that are resized together.
struct Dimension {
  struct Axis {
    std::size_t slot = 0;
    std::size_t place = 0;
    bool operator==(const Axis&) const = default;
  };

  std::string name;    ///< Such as "time", or "axis 1 of input0".
  std::string choice;  ///< What --set calls it: "length.time", or "length.input0.1".
  std::vector<Axis> axes;
  std::int64_t length = 0;  ///< In the example.
  std::int64_t least = 1;
  bool declared = false;
  /// Axes of other tensors that have the same length and keep it, so that the two may have had to agree.
  /// There are none for a declared dimension.
  std::vector<Axis> fellows;
};

/// The declared ones. Then, of the other axes, those of equal length together, those in the same place of
/// each input, and each alone. The axes of `pinned` slots are left out.
std::vector<Dimension> find_dimensions(const ExampleTensors& example, const std::string& declared,
                                       const std::set<std::size_t>& pinned);

}  // namespace gradgate
