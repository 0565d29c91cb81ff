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

/// The program with these swept names and options set. Throws LayerError if the manifest makes no sense
/// there.
using ProgramAt = std::function<std::shared_ptr<const Program>(const Parameters&)>;

/// One size of a manifest, or its sweep.
struct ProgramSet {
  std::string size;  ///< The last part of its case's name; empty if it is the only case.
  ProgramAt at;
  std::vector<Swept> sweep;
  std::vector<Swept> options;
};

struct Manifest {
  std::string name;
  std::vector<std::string> tags;
  std::vector<ProgramSet> programs;  ///< One for each size, and then one for the sweep.
  std::optional<ReferenceTarget> reference;
  std::vector<Swept> sweep;
  std::optional<Update> update;  ///< In place of the programs.
};

/// Throws with the place and the cause, but not the manifest's path.
Manifest read_manifest(const std::filesystem::path& file);

}  // namespace gradgate::shader
