#version 450
// Folds each run of `count` elements into `parts` results, which lie side by side. An invocation takes every
// parts-th element, so that neighbours read neighbours.
#include "views.glsl"
#include "fold.glsl"

void main() {
  if (invocation() >= invocations) return;
  uint kept = arguments.x, count = arguments.y, parts = arguments.z;
  uint run = invocation() / parts, part = invocation() - run * parts;
  uvec4 first = offsets + distances(run, 0, kept);
  float real_total = 0;
  int64_t integer_total = 0;
  for (uint i = part; i < count; i += parts) {
    uint at = first.y + distances(i, kept, rank).y;
    if (real) {
      real_total = i == part ? real1(at) : fold(real_total, real1(at));
    } else {
      integer_total = i == part ? integer1(at) : fold(integer_total, integer1(at));
    }
  }
  if (real) {
    store(first.x + part, real_total);
  } else {
    store(first.x + part, integer_total);
  }
}
