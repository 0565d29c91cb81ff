// Results that depend on the size of subgroups, where the manifest requires none.
#pragma once

#include <gradgate/result.h>

#include <optional>
#include <span>
#include <string>

#include "adapters/shader/run/hazards.h"

namespace gradgate::shader {

/// A warning, if a result differs at another size that the device offers. A device with one size is held
/// against half of it. `hazards` are those of the program at the usual size.
std::optional<Finding> subgroup_dependence(const Program& program, std::span<const Bytes> slots,
                                           std::span<const Hazard> hazards);

/// Why a failure may come from running at a size that the shaders were not written for; else empty.
std::string subgroup_excuse(const Program& program, const Build& build);

}  // namespace gradgate::shader
