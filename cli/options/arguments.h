// The command line.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options/settings.h"

namespace gradgate {

enum class Command { check, list, engines, merge, scaffold };

struct Invocation {
  Command command = Command::check;
  Settings settings;                  ///< The flags, on top of gradgate.json.
  std::vector<std::string> operands;  ///< The reports to merge, or what to scaffold.
};

/// Empty once --help or --version has been answered. Throws for a bad flag or configuration.
std::optional<Invocation> parse_arguments(int count, const char* const* arguments);

}  // namespace gradgate
