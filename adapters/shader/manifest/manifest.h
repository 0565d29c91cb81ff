// Reading a manifest (reports/schemas/manifest.schema.json).
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adapters/shader/program.h"
#include "harness/subject/candidates.h"

namespace gradgate::shader {

struct Manifest {
  std::string name;
  std::vector<std::string> tags;
  std::vector<std::shared_ptr<const Program>>
      programs;  ///< One for each size; none if there is only a sweep.
  std::optional<ReferenceTarget> reference;
  std::vector<Swept> sweep;
  /// The program at a point of the sweep. Throws LayerError if the manifest makes no sense there.
  std::function<std::shared_ptr<const Program>(const Parameters&)> program_at;
};

/// Throws with the place and the cause, but not the manifest's path.
Manifest read_manifest(const std::filesystem::path& file);

}  // namespace gradgate::shader
