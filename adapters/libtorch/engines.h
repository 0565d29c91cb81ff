// The registry of engines that a LibTorch case can run on.
#pragma once

#include <string>
#include <vector>

#include "engines/torch_engine.h"

namespace gradgate::libtorch {

using engines::TorchEngine;

/// With those of the bundled plugin, whether or not it is loaded.
std::vector<std::string> engine_names();

/// Loads the bundled plugin if it brings this engine. It takes the process's one PrivateUse1 backend, so
/// nothing else loads it. Throws Unsupported for an engine that is unknown or cannot be loaded.
const TorchEngine& engine_named(const std::string& name);

/// The engine of a device that engine_named has given out.
const TorchEngine& engine_on(c10::Device device);

/// Over all the engines that are loaded.
std::map<std::string, std::int64_t> take_fallbacks();

}  // namespace gradgate::libtorch
