// From the words on the command line to things that a worker can load.
#pragma once

#include <string>
#include <vector>

#include "reports/target_name.h"

namespace gradgate {

/// The value of Target::worker for whatever runs under the user's Python.
inline constexpr const char* python_worker = ":python";

struct Target {
  TargetName name;
  std::string worker;  ///< Targets with the same value may share a process.
  std::string folder;  ///< The folder that it was found in, if any.
  bool named = true;   ///< Its own name was given, so it must have cases.
};

/// Puts a folder's files in its place, and drops repeats. No words means the catalogue. Throws for a target
/// that is missing or of no known kind.
std::vector<Target> resolve_targets(const std::vector<std::string>& words);

bool is_plugin(const TargetName& name);

/// Equal for two paths to one file.
std::string identity(const TargetName& name);

}  // namespace gradgate
