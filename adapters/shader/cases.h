// Cases from a shader manifest (docs/shaders.md).
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "core/case.h"

namespace gradgate {

/// Loads a target as the command line does. A path in it is absolute.
using LoadTarget = std::function<std::vector<Case>(const std::string& target)>;

/// One case for each size that the manifest lists. Compiles its shaders and compares them with the manifest,
/// but opens no device. Calls `load_reference` if the manifest names a reference.
/// Throws std::runtime_error with the file, the place and the cause.
std::vector<Case> manifest_cases(const std::filesystem::path& manifest, const LoadTarget& load_reference);

}  // namespace gradgate
