// What the harness relies on in any subject. Every adapter runs this on cases of its own.
#pragma once

#include <string>
#include <vector>

#include "harness/subject/case.h"

namespace gradgate::conformance {

/// The promises that a correct, differentiable layer's subjects break on this engine.
std::vector<std::string> breaches(const Case& checked, const std::string& engine);

/// The name of the type in harness/subject/errors.h that a forward throws; empty if it does not.
std::string thrown_by_forward(const Case& checked, const std::string& engine);

}  // namespace gradgate::conformance
