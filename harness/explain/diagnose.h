// Saying what is wrong with a gradient that failed.
#pragma once

#include "harness/slopes/point.h"
#include "harness/slopes/verdict.h"

namespace gradgate {

enum class Depth {
  listed,   ///< Only what the judgement holds, with no further forward.
  pattern,  ///< Only what a few more measurements show.
  element,  ///< Also locate a wrong element.
  extent,   ///< Also map the tensor.
};

/// The finding for a slot whose judgement is a failure: its kind, message, hint and evidence.
Finding diagnose(Point& point, std::size_t slot, const Judgement& judgement, Depth depth);

/// Whether a rig is so large that every forward counts.
bool is_large(const Point& point);

}  // namespace gradgate
