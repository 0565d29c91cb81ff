// Judging tensors over several jittered points, because one point proves no failure.
#pragma once

#include <optional>
#include <vector>

#include "harness/slopes/probe.h"
#include "harness/state/jitter.h"

namespace gradgate {

class Survey {
 public:
  /// Jitters a settled rig to the first point.
  explicit Survey(Rig& rig, ProjectorOptions options = {});

  Point& point() { return *point_; }
  /// Goes on to a point near the present one, which the type that ships can hold.
  void move_on() { move_on(short_reach, /*balance=*/true, {}); }

  /// A failure counts when a second point repeats it. One that is not repeated is inconclusive.
  Judgements run(std::vector<std::size_t> slots);

 private:
  void move_on(const Reach& reach, bool balance, std::span<const std::size_t> focus);
  bool deserves_a_second_point(const Judgement& judgement) const;

  Rig& rig_;
  ProjectorOptions options_;
  std::uint64_t points_ = 0;
  std::optional<Point> point_;
};

/// The key of the first jittered point, which the contracts share.
inline Key first_point(const Trial& trial) { return trial.key().fork("point"); }

}  // namespace gradgate
