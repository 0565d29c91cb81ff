// Saying where and how a tensor differs from the one expected, when both are at hand.
#pragma once

#include <string>

#include "harness/compare/observation.h"

namespace gradgate {

/// A failure with its kind, the worst element, a heat map, and a message that goes on from the tensor's
/// label, such as "is 1.05 times too large". `noise` is the relative error that rounding gives an element.
Finding find_pattern(const Reading& expected, const Snapshot& actual, double noise);

}  // namespace gradgate
