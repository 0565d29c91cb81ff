// The engines behind the backend's devices.
#pragma once

#include <c10/core/Device.h>

#include "engines/engine.h"

namespace gradgate::bridge {

inline constexpr c10::DeviceIndex device_count = 2;

/// Fills in the calling thread's current device where `device` has no index.
c10::Device resolve(c10::Device device);

engines::Engine& engine_of(c10::Device device);

}  // namespace gradgate::bridge
