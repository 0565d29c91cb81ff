// Cases from a plugin that implements the C interface of <gradgate/c.h>.
#pragma once

#include <string>
#include <vector>

#include "harness/subject/candidates.h"

struct GradgatePlugin;

namespace gradgate {

/// The cases of `library`, a handle from dlopen that must stay open. Empty if it does not export the C
/// interface. Throws std::runtime_error, naming `path`,
/// for a plugin that is malformed or of an unknown version. Calls `load_reference` for each reference that a
/// case names.
std::vector<Case> c_plugin_cases(void* library, const std::string& path,
                                 const LoadTarget& load_reference = {});

/// The same, given what the library exports.
std::vector<Case> c_plugin_cases(const GradgatePlugin& plugin, const std::string& path,
                                 const LoadTarget& load_reference = {});

}  // namespace gradgate
