#version 450
#define REPORTS_STATUS
#include "views.glsl"
#include "index.glsl"

void main() {
  if (invocation() >= invocations) return;
  uvec4 at = offsets + distances(invocation(), 0, rank);
  uint along;
  if (!select(at.z, along)) return;
  if (real) {
    store(at.x, real1(at.y + along));
  } else {
    store(at.x, integer1(at.y + along));
  }
}
