// The engines that a LibTorch case can run on.
#pragma once

#include <c10/core/Device.h>

#include <memory>
#include <string>

#include "harness/subject/case.h"

namespace gradgate::libtorch {

std::shared_ptr<const Framework> framework();

/// Throws Unsupported for an engine that is unknown or unavailable,
/// or lacks the precision that `build` asks for.
c10::Device device_for(const Build& build);

}  // namespace gradgate::libtorch
