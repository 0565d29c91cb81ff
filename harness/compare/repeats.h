// The one rule for whether a disagreement between two runs counts.
#pragma once

#include <functional>

namespace gradgate {

/// Rounding can put two runs on different sides of a kink or a jump. A disagreement is explained by one if
/// nudges this many times wider than rounding move the expected run as far.
inline constexpr double kink_reach = 32;

enum class AtPoint { agrees, explained, differs };
enum class Repetition { agreed, confirmed, intermittent };

/// Calls `compare_at` with 0, 1 and 2, for the first point and two near it, as far as is needed.
///
/// - Agreement at the first point is enough.
/// - Two points that differ with no explanation confirm the disagreement. So do three that differ at all,
///   since a kink is not met three times running.
/// - One unexplained point among others is intermittent, which is neither a pass nor a failure.
inline Repetition repeat_nearby(const std::function<AtPoint(int point)>& compare_at) {
  int agreements = 0;
  int unexplained = 0;
  for (int point = 0; point < 3 && unexplained < 2; ++point) {
    const AtPoint seen = compare_at(point);
    if (seen == AtPoint::agrees && unexplained == 0) return Repetition::agreed;
    agreements += seen == AtPoint::agrees;
    unexplained += seen == AtPoint::differs;
  }
  return unexplained == 2 || agreements == 0 ? Repetition::confirmed : Repetition::intermittent;
}

}  // namespace gradgate
