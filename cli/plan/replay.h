// The shell command that repeats one result.
#pragma once

#include <gradgate/result.h>

#include <string>

#include "cli/options/settings.h"
#include "cli/plan/target.h"

namespace gradgate {

/// To be pasted in the directory where the run was started.
std::string replay_line(const Result& result, const TargetName& target, const Settings& settings);

}  // namespace gradgate
