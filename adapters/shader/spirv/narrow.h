// Subgroups of half the device's size, for a device that offers only one size.
#pragma once

#include <array>
#include <cstdint>

#include "adapters/shader/spirv/module.h"

namespace gradgate::shader {

/// The module with a work group that is twice as large, in which the upper half of each subgroup sits out.
/// The other invocations see the built-in variables of `group`, cut into subgroups of `lanes`.
Words with_narrow_subgroups(const Module& module, Id entry, std::array<std::uint32_t, 3> group,
                            std::uint32_t lanes);

}  // namespace gradgate::shader
