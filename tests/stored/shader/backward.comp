#version 450
// gradient = y (upstream - sum(upstream y))
#include "row.glsl"

layout(binding = 0) readonly buffer Y { float y[]; };
layout(binding = 1) readonly buffer Upstream { float upstream[]; };
layout(binding = 2) writeonly buffer Gradient { float gradient[]; };

void main() {
  float sum = 0;
  for (uint at = first(); at < end(); at += GROUP) sum += upstream[at] * y[at];
  sum = reduce(sum, false);
  for (uint at = first(); at < end(); at += GROUP) {
#ifdef BROKEN
    // Only the diagonal of the Jacobian, as for a sigmoid: the other elements of the row are missing.
    gradient[at] = y[at] * (upstream[at] - upstream[at] * y[at]);
#else
    gradient[at] = y[at] * (upstream[at] - sum);
#endif
  }
}
