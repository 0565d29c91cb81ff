#version 450
// Compiled once for each row of ops.def, with FORMULA and one DOMAIN_ macro defined: a driver takes time over every
// function in a module, whether it is used or not. With `variant` set, all views are contiguous floats: an
// invocation takes one vec4, and the last few take one element of the tail each.
#include "views.glsl"
#include "formulas.glsl"

#ifndef DOMAIN_integer
layout(binding = 0) writeonly buffer Quads0 { vec4 quads0[]; };
layout(binding = 1) readonly buffer Quads1 { vec4 quads1[]; };
layout(binding = 2) readonly buffer Quads2 { vec4 quads2[]; };
layout(binding = 3) readonly buffer Quads3 { vec4 quads3[]; };

void map_quad(uvec4 at) {
  vec4 a = kind1 == kind_scalar ? vec4(real1(0)) : quads1[at.y];
  vec4 b = kind2 == kind_scalar ? vec4(real2(0)) : quads2[at.z];
  vec4 c = kind3 == kind_scalar ? vec4(real3(0)) : quads3[at.w];
  vec4 result;
  [[unroll]] for (int i = 0; i < 4; ++i) result[i] = FORMULA(a[i], b[i], c[i]);
  quads0[at.x] = result;
}

void map_reals() {
  uint quads = variant != 0 ? shape[0] / 4 : 0;
  if (variant != 0 && invocation() < quads) {
    map_quad(offsets / 4 + invocation());
  } else {
    uvec4 at = offsets + distances(invocation() + 3 * quads, 0, rank);
    store(at.x, FORMULA(real1(at.y), real2(at.z), real3(at.w)));
  }
}
#endif

void main() {
  if (invocation() >= invocations) return;
#ifndef DOMAIN_integer
  if (real) map_reals();
#endif
#ifndef DOMAIN_real
  if (!real) {
    uvec4 at = offsets + distances(invocation(), 0, rank);
    store(at.x, FORMULA(integer1(at.y), integer2(at.z), integer3(at.w)));
  }
#endif
}
