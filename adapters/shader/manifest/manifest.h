// Reading a manifest (schemas/manifest.schema.json).
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adapters/shader/program.h"
#include "core/candidates.h"

namespace gradgate::shader {

struct Manifest {
  std::string name;
  std::vector<std::string> tags;
  std::vector<std::shared_ptr<const Program>> programs;  ///< One for each size.
  std::optional<ReferenceTarget> reference;
};

/// Throws with the place and the cause, but not the manifest's path.
Manifest read_manifest(const std::filesystem::path& file);

}  // namespace gradgate::shader
