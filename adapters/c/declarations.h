// What a case of a plugin declares, in its fields and in its JSON text.
#pragma once

#include <gradgate/c.h>

#include <filesystem>
#include <optional>

#include "harness/subject/candidates.h"

namespace gradgate::c {

struct Declared {
  Declarations declarations;
  std::optional<ReferenceTarget> reference;
  std::vector<Swept> sweep;
  std::vector<Swept> settings;  ///< Those of the sweep, and the options.
  std::vector<std::string> covers;
};

/// A reference's path is relative to `folder`. Throws std::invalid_argument with the place in the text.
Declared declared_by(const GradgateCase& listed, const std::filesystem::path& folder);

}  // namespace gradgate::c
