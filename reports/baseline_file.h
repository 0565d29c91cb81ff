// The form of a report that --accept writes: the results under their cases, one on a line.
#pragma once

#include <string>

#include "harness/base/json/codec.h"

namespace gradgate {

/// `report` is in the usual form, with its cases and results in order. Contracts and engines with the same
/// result share a line.
std::string to_baseline_file(const Json& report);

/// Turns such a file back into the usual form. Leaves any other report as it is.
void expand_baseline_file(Json& file);

}  // namespace gradgate
