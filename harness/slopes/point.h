// One point at which gradients are checked: the projector there, and what backward predicts.
#pragma once

#include <span>

#include "harness/slopes/predictions.h"
#include "harness/slopes/projector.h"

namespace gradgate {

struct Point {
  Point(Rig& rig, const Forward& centre, Key key, ProjectorOptions options = {},
        std::span<const std::size_t> focus = {})
      : rig(rig), projector(rig, centre, key, options), predictions(rig, projector, focus) {}
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;

  /// One of the projector's directions, through whole slots.
  Direction through(std::span<const std::size_t> slots, std::size_t number) const {
    Direction direction{projector.direction_key(number), {}};
    for (const std::size_t slot : slots) direction.parts.push_back(rig.whole(slot));
    return direction;
  }

  /// Whether the rig is so large that every forward counts.
  bool is_large() const {
    std::int64_t elements = projector.measured();
    for (const Slot& slot : rig.slots()) elements += slot.size();
    return elements > 200'000;
  }

  Rig& rig;
  Projector projector;
  Predictions predictions;
};

}  // namespace gradgate
