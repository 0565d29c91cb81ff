// The differences of one tensor between two precisions, over many points. Rounding averages out, and a fault
// does not.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "harness/subject/slot.h"

namespace gradgate {

/// A long vector folded into a short one with random signs, which keeps norms and dot products.
class Sketch {
 public:
  explicit Sketch(std::int64_t size);
  void add(std::int64_t offset, std::span<const double> values);
  const Values& values() const { return buckets_; }

 private:
  Values buckets_;
};

/// Every figure is relative to the expected tensor's norm.
struct Discrepancy {
  double apart = 0;   ///< The usual difference at one point.
  double bias = 0;    ///< The norm of the mean difference.
  double noise = 0;   ///< The part of `apart` that does not last.
  double chance = 0;  ///< The most `bias` that this noise would give.
  double growth = 0;  ///< The ratio of the norms, less 1.
  double growth_chance = 0;
  double factor = 1;  ///< The regression of the actual tensor on the expected one.
};

class Tally {
 public:
  void add(const Values& expected, const Values& actual);
  std::size_t points() const { return differences_.size(); }
  /// Of the expected tensor, as a root mean square over the points.
  double size() const;
  /// Needs three points. A tensor whose norm is below `least_size` is judged against that, and has no growth.
  Discrepancy read(double least_size) const;

 private:
  std::vector<Values> differences_;
  Values products_;  ///< Of each pair of differences.
  Values growths_;
  double squares_ = 0;
  double overlap_ = 0;
};

double median(Values values);

}  // namespace gradgate
