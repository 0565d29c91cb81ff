// Checks a kernel's shapes and simplifies its strides, once for every backend.
#pragma once

#include <optional>

#include "engines/kernels.h"

namespace gradgate::engines {

/// The same work with no empty view, inputs broadcast to their full shape, and axes coalesced. Each view has
/// at least one axis, besides those that are folded or scattered along. Empty if there is nothing to do.
/// Throws std::invalid_argument where shapes or types disagree.
std::optional<Kernel> normal_form(const Kernel& kernel);

}  // namespace gradgate::engines
