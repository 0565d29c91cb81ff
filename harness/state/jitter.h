// Moving a rig to a nearby random point.
#pragma once

#include <functional>

#include "harness/state/rig.h"

namespace gradgate {

/// How far to move, relative to each element's scale.
struct Reach {
  double parameters = 0.1;
  double inputs = 0.01;
  bool frozen = false;                ///< Move frozen parameters too.
  std::span<const std::size_t> only;  ///< If there are any, move just these slots.
  bool as_shipped = true;             ///< Round to the type that the layer ships in, even in float64.
};

/// Moves a rig's point, and remembers the way back.
class TemporaryMove {
 public:
  TemporaryMove(Rig& rig, const std::vector<Shift>& shifts);
  /// Ends the move.
  void go_back();
  /// Goes to whichever of its two points the rig is not at, and keeps the other.
  void cross();

 private:
  Rig& rig_;
  std::vector<std::pair<std::size_t, SnapshotPtr>> kept_;
};

/// Multiplies a tensor by `factor`.
Shift scaling(const Rig& rig, std::size_t slot, double factor);

/// For a point near one that is already jittered.
inline constexpr Reach short_reach{.parameters = 0.01, .inputs = 0.001};

/// Moves off kinks, and off the zeros and ones that hide mistakes. Runs no forward.
TemporaryMove displace(Rig& rig, Key key, Reach reach);

/// Displaces a settled rig as far as the layer's domain allows: while the forward throws or gives more
/// non-finite outputs than it did, less. Returns the forward at the new point.
Forward jitter(Rig& rig, Key key, Reach reach = {});

/// Calls `measure` with every weight and input off by a unit or two in the last place of a type with this
/// `epsilon`, then goes back. Whatever changes so much is rounding.
void with_nudge(Rig& rig, double epsilon, Key key, const std::function<void()>& measure);

}  // namespace gradgate
