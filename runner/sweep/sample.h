// Choosing the points of a sweep that fit a budget.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "harness/subject/case.h"
#include "harness/subject/noise.h"

namespace gradgate {

/// An index into each parameter's values.
using GridPoint = std::vector<std::size_t>;

/// The parameters that are left to sweep, once some are set.
class Grid {
 public:
  Grid(const std::vector<Swept>& sweep, Parameters set);

  /// Each holds its default among its values.
  const std::vector<Swept>& axes() const { return axes_; }
  GridPoint defaults() const;
  Parameters parameters(const GridPoint& point) const;
  /// All of a short list. Of a long one the edges, the default, and the neighbours of powers of two.
  std::vector<std::size_t> telling_values(std::size_t axis) const;
  /// The defaults; then points that hold every telling value, then every pair of them; then random ones.
  std::vector<GridPoint> sample(std::size_t budget, Key key) const;

 private:
  std::vector<Swept> axes_;
  Parameters set_;
};

}  // namespace gradgate
