// One point at which gradients are checked: the gauge there, and what backward claims.
#pragma once

#include <span>

#include "harness/claims.h"
#include "harness/gauge.h"

namespace gradgate {

struct Point {
  Point(Rig& rig, const Forward& centre, Key key, GaugeOptions options = {},
        std::span<const std::size_t> focus = {})
      : rig(rig), gauge(rig, centre, key, options), claims(rig, gauge, focus) {}
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;

  /// One of the gauge's directions, through whole slots.
  Direction through(std::span<const std::size_t> slots, std::size_t number) const {
    Direction direction{gauge.direction_key(number), {}};
    for (const std::size_t slot : slots) direction.parts.push_back(rig.whole(slot));
    return direction;
  }

  Rig& rig;
  Gauge gauge;
  Claims claims;
};

}  // namespace gradgate
