// The memory audit: what a program writes, leaves unwritten or reads where it should not.
#pragma once

#include <gradgate/result.h>

#include <span>
#include <vector>

#include "adapters/shader/program.h"

namespace gradgate::shader {

/// Poisons one tensor, or its guards, at a time, so that each finding names the buffer at fault.
std::vector<Finding> audit(const Program& program, std::span<const Bytes> slots,
                           std::span<const Values> upstream);

}  // namespace gradgate::shader
