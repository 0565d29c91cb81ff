// Wide segments through one tensor, along which a forward's change is held against the integral of its
// backward.
#pragma once

#include <optional>
#include <vector>

#include "harness/state/rig.h"

namespace gradgate {

/// A direction through the tensor, and a weighting of the outputs, which lie end to end.
struct Line {
  SnapshotPtr direction;
  Values weights;
};

/// What one segment showed.
struct Crossing {
  double change = 0;   ///< Of the weighted outputs, from end to end.
  double claimed = 0;  ///< The same by backward.
  double size = 0;     ///< What either would be under unrelated signs.
};

/// Each method leaves the rig at its point, and gives nothing if the segment leaves the layer's domain.
class Segments {
 public:
  /// Given a `part`, only the elements move at which it is not 0.
  Segments(Rig& rig, std::size_t slot, const SnapshotPtr& part);

  /// One for each output: 1 if it is measured, and 0 for a mask or one that claims no gradient.
  const Values& measured() const { return measured_; }
  /// The norm of the weighted outputs at the point.
  double height(const Values& weights) const;
  /// Random signs, at each element's scale.
  SnapshotPtr direction(Key key) const;
  /// The gradient at the point.
  SnapshotPtr gradient(const Values& weights);

  /// The change of each output from one end of a segment to the other.
  std::optional<Values> response(const SnapshotPtr& direction, double reach);
  /// Around a dithered point of its own. `samples` is even.
  std::optional<Crossing> cross(const Line& line, double reach, int samples, Key key);
  /// The norm of the weighted outputs' jumps along a segment, which break the identity.
  double jumps(const Line& line, double reach);

 private:
  /// At `share` of the direction from `centre`. Throws LayerError outside the domain.
  Values outputs_at(const SnapshotPtr& centre, const SnapshotPtr& direction, double share);
  SnapshotPtr differentiate(const Values& weights);
  template <class Walk>
  auto walk(const Walk& along) -> std::optional<decltype(along(SnapshotPtr()))>;

  Rig& rig_;
  std::size_t slot_;
  SnapshotPtr scales_;
  std::vector<std::size_t> lengths_;  ///< Of the outputs.
  Values heights_;
  Values measured_;
};

}  // namespace gradgate
