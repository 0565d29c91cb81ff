// Loading the targets that are not Python.
#pragma once

#include <string>
#include <vector>

#include "harness/subject/candidates.h"

namespace gradgate {

/// The cases of `catalogue`, `faults`, a plugin or a shader manifest. Throws, naming the target and the
/// cause. A Python reference goes to `load_python`; if that is empty, this throws NeedsPython.
std::vector<Case> load_native(const std::string& target, const LoadTarget& load_python);

/// The cases of a shader manifest. Its reference, of whatever kind, goes to `load_reference`.
std::vector<Case> load_manifest(const std::string& path, const LoadTarget& load_reference);

/// A first manifest for a forward shader and its backward ones.
std::string manifest_for(const std::vector<std::string>& shaders);

}  // namespace gradgate
