// The values of one tensor at one moment, wherever they live.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "harness/subject/tensor_direction.h"

namespace gradgate {

/// On the host, large tensors are read and written in pieces that stay in the processor's cache.
inline constexpr std::int64_t chunk_size = 1 << 15;

template <class Visit>
void for_each_chunk(Range range, const Visit& visit) {
  for (std::int64_t begin = range.begin; begin < range.end; begin += chunk_size) {
    visit(Range{begin, std::min(begin + chunk_size, range.end)});
  }
}

/// How many elements have some property, and the first that does.
struct Occurrences {
  std::int64_t count = 0;
  std::int64_t first = 0;
};

struct Summary {
  /// The root mean square, without what is not finite and without masks: values past 1e6, and those past 1e3
  /// that a gap of seven binades parts from the rest.
  double level = 0;
  double largest = 0;  ///< Of the ordinary magnitudes.
  double norm = 0;     ///< Of everything, so not finite if an element is not.
  Occurrences nonzero;
  Occurrences nan;
  Occurrences not_finite;
};

/// How far one tensor is from the one expected. An element's deviation is its error over its expected
/// magnitude, or over `level` if that is more. NaN against a number deviates infinitely.
struct Gap {
  double worst = 0;
  std::int64_t position = 0;  ///< Of the worst deviation.
  std::int64_t beyond = 0;    ///< Elements that deviate by more than the tolerance.
  /// The root mean square of the errors over `level`. One whose expected magnitude is more than 64 times
  /// that, such as a mask, is taken over a 64th of its own.
  double overall = 0;
};

/// What `zip` makes of an element x, and the other tensor's y.
enum class Zip {
  sum,
  difference,
  product,  ///< A factor of 0 cancels NaN.
  mask,     ///< x, and 0 where y is 0.
  sign,     ///< x with the sign of y, or with its own where y is 0.
};

class Snapshot;
using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// Never changes. Each bulk verb returns a few numbers; by default it reads chunks to the host, and an
/// adapter overrides it to work where its tensors are.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  virtual std::int64_t size() const = 0;
  virtual void read(std::int64_t offset, std::span<double> values) const = 0;

  virtual Summary summarise() const;
  /// See typical_magnitude.
  virtual double typical() const;
  /// The first position with another number. NaN equals NaN. Both have one size, here and below.
  virtual std::optional<std::int64_t> first_difference(const Snapshot& other) const;
  virtual Gap compare(const Snapshot& actual, double level, double tolerance) const;
  /// The dot product with a direction from `point`. Elements that do not move count for nothing, even NaN.
  virtual double project(const Snapshot& point, const TensorDirection& direction) const;
  virtual SnapshotPtr scaled(double factor) const;
  /// The components of a direction through all of this point. Like `zip`, it gives the widest type of its
  /// place.
  virtual SnapshotPtr along(const TensorDirection& direction) const;
  virtual SnapshotPtr zip(Zip how, const Snapshot& other) const;
  /// The sum of each row, or of each column, of the matrix of this width.
  virtual Values sums(std::int64_t width, bool by_row) const;

  double at(std::int64_t position) const;
  /// The values of one chunk, in the type that they are kept in. They are valid until `scratch` is used
  /// again.
  virtual Numbers numbers(Range range, Values& scratch) const;
  /// The same as doubles.
  std::span<const double> chunk(Range range, Values& scratch) const;
};

using ReadChunk = std::function<void(std::int64_t offset, std::span<double> values)>;

/// A snapshot in host memory. It is exact, and takes four bytes for each element that a float holds.
SnapshotPtr hold(std::int64_t size, const ReadChunk& read);
SnapshotPtr hold(const Numbers& numbers);

/// For what needs all of a tensor on the host by its nature, such as a layer's own flat vector.
Values values_of(const Snapshot& snapshot);

}  // namespace gradgate
