#version 450
// One invocation walks a row from arguments.x to arguments.y, going on from the total stored before that.
#include "views.glsl"
#include "fold.glsl"

void main() {
  if (invocation() >= invocations) return;
  uvec4 row = offsets + distances(invocation(), 0, rank - 1);
  uvec4 stride = strides[rank - 1];
  for (uint i = arguments.x; i < arguments.y; ++i) {
    uvec4 at = row + i * stride;
    if (real) {
      store(at.x, i == 0 ? real1(at.y) : fold(real0(at.x - stride.x), real1(at.y)));
    } else {
      store(at.x, i == 0 ? integer1(at.y) : fold(integer0(at.x - stride.x), integer1(at.y)));
    }
  }
}
