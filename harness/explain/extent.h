// Mapping where in a tensor a gradient is wrong.
#pragma once

#include <string>

#include "harness/slopes/locate.h"

namespace gradgate {

struct Extent {
  HeatMap map;
  /// Such as "in 80 elements at most: rows 32 to 36, columns 0 to 15". Empty if the error is all over.
  std::string description;
};

/// Spot-checks at blocks of the slot, at most `cells` of them, then narrows down the edges of the wrong ones.
Extent map_extent(Point& point, std::size_t slot, const Judgement& whole, std::int64_t cells);

/// Gathers the largest error in each block of a tensor.
class HeatMapper {
 public:
  explicit HeatMapper(const Shape& shape, std::int64_t cells = 144);
  void mark(std::int64_t position, double error);
  const HeatMap& map() const { return map_; }

 private:
  std::int64_t width_ = 1;
  std::int64_t height_ = 1;
  HeatMap map_;
};

/// The extent of an element that is wrong alone. Needs no measuring.
Extent extent_of(const Slot& slot, const WrongElement& element, std::int64_t cells);

}  // namespace gradgate
