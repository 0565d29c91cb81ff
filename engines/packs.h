// The weight caches that are built from kernels, and so are the same on every backend.
#pragma once

#include "engines/engine.h"

namespace gradgate::engines {

/// A row-major copy of `weights`, which is a permuted view of a convolution's kernel.
Array transposed_kernel(const View& weights);

/// Does `matmul` with its right operand rounded to int8, under one scale for each column.
void launch_with_int8_pack(const Matmul& matmul);

}  // namespace gradgate::engines
