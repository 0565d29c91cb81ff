// `gradgate scaffold`.
#pragma once

#include <string>
#include <vector>

#include "cli/options/settings.h"

namespace gradgate {

/// Prints cases for Python packages, or a manifest for shaders. Returns the exit code.
int run_scaffold(const std::vector<std::string>& sources, WorkerSettings settings);

}  // namespace gradgate
