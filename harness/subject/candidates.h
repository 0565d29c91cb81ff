// The cases that a manifest or a C plugin names as its reference.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate {

/// Loads a target as the command line does. A path in it is absolute.
using LoadTarget = std::function<std::vector<Case>(const std::string& target)>;

struct ReferenceTarget {
  std::string target;     ///< A built-in target, or an absolute path. Empty for an engine of the same case.
  std::string case_name;  ///< Empty means any.
  std::string engine;     ///< Empty means the first of its own.
};

/// Throws if there are none, or if they lack the engine.
std::vector<Case> load_candidates(const ReferenceTarget& reference, const LoadTarget& load);

}  // namespace gradgate
