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

/// What to look for, by the kind of a wrong gradient.
namespace hints {
inline constexpr const char* mismatch =
    "look for a missing term, a detached path, or a saved tensor that changed before backward";
inline constexpr const char* scaled =
    "look for a missing or repeated constant, a mean in place of a sum, or a path counted twice";
inline constexpr const char* zero =
    "look for a gradient that is never filled in, or a mask or factor of zero in the backward";
}  // namespace hints

/// The finding for a slot whose judgement is a failure: its kind, message, hint and evidence.
Finding diagnose(Point& point, std::size_t slot, const Judgement& judgement, Depth depth);

}  // namespace gradgate
