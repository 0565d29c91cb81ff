// Finding the stage whose own backward is wrong. It spoils every tensor before it.
#pragma once

#include <vector>

#include "harness/slopes/point.h"

namespace gradgate {

/// Sets `stage` and `follows` on findings about the point's slots, and orders them so that each stage's first
/// finding comes before those that follow it. Findings are expected nearest to the outputs first. Does
/// nothing for a subject without stages. Leaves the rig's stages open, so the point should not be used again.
/// Returns whether a stage with a hand-written backward is to blame.
bool blame_stages(Point& point, std::vector<Finding>& findings);

}  // namespace gradgate
