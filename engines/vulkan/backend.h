// The `vulkan` engine: our own float32 kernels in GLSL.
#pragma once

#include <memory>

#include "engines/backend.h"

namespace gradgate::vulkan {

/// Throws Error where there is no usable device.
std::unique_ptr<engines::Backend> open_backend();

}  // namespace gradgate::vulkan
