// The `cpu` engine: our own float32 kernels, on one thread, with the widest vectors that the processor has.
#pragma once

#include <memory>

#include "engines/backend.h"

namespace gradgate::cpu {

std::unique_ptr<engines::Backend> open_backend();

}  // namespace gradgate::cpu
