// Older versions of Mesa's lavapipe silently end a shader's loops after 65,535 laps in all.
#pragma once

#include "adapters/shader/program.h"

namespace gradgate::shader {

/// Throws Unsupported if the driver does that, and a dispatch of the program comes near it.
void require_whole_loops(const Program& program);

}  // namespace gradgate::shader
