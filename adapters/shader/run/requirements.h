// What a program needs of a device. A driver need not notice a lack, and may then compute anything.
#pragma once

#include <cstdint>

#include "adapters/shader/program.h"

namespace gradgate::shader {

/// What most shaders that assume a size were written for.
inline constexpr std::uint32_t customary_subgroup_size = 32;

/// Whether the device offers this size, for work groups as large as those of the program.
bool fits_subgroups(const Program& program, const vulkan::Limits& limits, std::uint32_t size);

/// Returns the size of subgroups to run with. Throws LayerError, naming the step and what the device lacks,
/// and Unsupported if the manifest requires a size that the device does not offer.
std::uint32_t require_support(const Program& program, const vulkan::Device& device);

}  // namespace gradgate::shader
