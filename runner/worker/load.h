// The targets that the native worker loads.
#pragma once

#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate {

/// The cases of `catalogue`, `faults`, a plugin or a shader manifest. Throws,
/// naming the target and the cause.
std::vector<Case> load_native(const std::string& target);

}  // namespace gradgate
