// The kernels of the `cpu` engine.
#pragma once

#include <cstdint>

#include "engines/kernels.h"

namespace gradgate::cpu {

void run(const engines::Map& map);
void run(const engines::Reduce& reduce);
void run(const engines::Scan& scan);
void run(const engines::Matmul& matmul);
void run(const engines::Gather& gather);
void run(const engines::Scatter& scatter);

/// out[i] = op(a[i], b[i], c[i]), in vectors.
void apply(engines::Op op, std::int64_t count, const float* a, const float* b, const float* c, float* out);

/// The instruction set that run-time dispatch chose.
const char* vector_target();

}  // namespace gradgate::cpu
