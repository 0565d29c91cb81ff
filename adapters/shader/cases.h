// Cases from a shader manifest (docs/shaders.md).
#pragma once

#include <filesystem>
#include <vector>

#include "harness/subject/candidates.h"

namespace gradgate {

/// One case for each size that the manifest lists, and one for its sweep. Compiles its shaders and compares
/// them with the manifest, but opens no device. Calls `load_reference` if the manifest names a reference.
/// Throws std::runtime_error with the file, the place and the cause.
std::vector<Case> manifest_cases(const std::filesystem::path& manifest, const LoadTarget& load_reference);

}  // namespace gradgate
