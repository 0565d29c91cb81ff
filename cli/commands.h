// The subcommands. Each returns the exit code, and throws if it cannot run as asked.
#pragma once

#include <string>
#include <vector>

#include "cli/options/settings.h"

namespace gradgate {

int run_check(const Settings& settings);
int run_list(const Settings& settings);
int run_engines(const Settings& settings);
int run_merge(const std::vector<std::string>& paths, const Settings& settings);

}  // namespace gradgate
