#version 450
// One invocation walks a row from arguments.x to arguments.y, so sums need no atomics and repeat exactly.
#define REPORTS_STATUS
#include "views.glsl"
#include "fold.glsl"
#include "index.glsl"

void main() {
  if (invocation() >= invocations) return;
  uvec4 row = offsets + distances(invocation(), 0, rank - 1);
  uvec4 stride = strides[rank - 1];
  for (uint i = arguments.x; i < arguments.y; ++i) {
    uvec4 at = row + i * stride;
    uint along;
    if (!select(at.z, along)) continue;
    if (real) {
      store(at.x + along, fold(real0(at.x + along), real1(at.y)));
    } else {
      store(at.x + along, fold(integer0(at.x + along), integer1(at.y)));
    }
  }
}
