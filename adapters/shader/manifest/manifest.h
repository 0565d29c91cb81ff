// Reading a manifest (reports/schemas/manifest.schema.json).
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "adapters/shader/manifest/expression.h"
#include "adapters/shader/program.h"
#include "harness/subject/candidates.h"

namespace gradgate::shader {

/// An optimiser's step on one parameter.
struct Update {
  /// The values of a step: a shape, the step's number from 1, and the settings, of which `lr` may be one.
  static Variables variables(const Shape& shape, std::int64_t step, Variables settings);

  Variables settings;  ///< The defaults of the rate, the sweep and the options.
  Declarations declarations;
  /// Its dispatches are the program's `forward`. Throws BadValue.
  std::function<Program(const Variables&)> program_for;
};

struct Manifest {
  std::string name;
  std::vector<std::string> tags;
  std::vector<std::shared_ptr<const Program>>
      programs;  ///< One for each size; none if there is only a sweep.
  std::optional<ReferenceTarget> reference;
  std::vector<Swept> sweep;
  /// The program at a point of the sweep. Throws LayerError if the manifest makes no sense there.
  std::function<std::shared_ptr<const Program>(const Parameters&)> program_at;
  std::optional<Update> update;  ///< In place of the programs.
};

/// Throws with the place and the cause, but not the manifest's path.
Manifest read_manifest(const std::filesystem::path& file);

}  // namespace gradgate::shader
