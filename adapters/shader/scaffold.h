// A first manifest for shaders, from what they declare.
#pragma once

#include <span>
#include <string>

namespace gradgate {

/// The first file is the forward, and any others are the backward. Throws with the file and the cause.
std::string scaffold_manifest(std::span<const std::string> files);

}  // namespace gradgate
