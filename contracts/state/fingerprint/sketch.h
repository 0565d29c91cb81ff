// A few numbers that stand for some tensors, so that two runs can be compared without keeping either.
#pragma once

#include <array>
#include <string>

#include "harness/base/fingerprint.h"
#include "harness/subject/noise.h"
#include "harness/subject/snapshot.h"

namespace gradgate::fingerprints {

/// The nearest number with this many significant decimal digits.
double with_digits(double value, int digits);

/// Randomly weighted sums of the elements. The distance between two sketches estimates that between their
/// tensors.
class Sketch {
 public:
  /// The weights depend on `name` alone. Magnitudes from `mask` on count only by their sign, because a mask
  /// such as -1e9 would drown every other element.
  void add(const std::string& name, std::int64_t offset, std::span<const double> values, double mask = 1e30);
  void add(const std::string& name, const Snapshot& values, double factor = 1);
  Sketch& operator+=(const Sketch& other);

  double norm() const { return std::sqrt(square_); }
  bool is_zero() const;
  double distance(const Sketch& other) const;
  /// `count` projections, one or two, with as many digits as the tolerance needs.
  Projection projection(const std::string& name, double tolerance, int count) const;

 private:
  std::array<double, 16> sums_{};
  double square_ = 0;
};

}  // namespace gradgate::fingerprints
