#version 450
#include "taps.glsl"

layout(binding = 2) readonly buffer Upstream { float upstream[]; };
layout(binding = 3) buffer ImageGradient { uint image_gradient[]; };
layout(binding = 4) writeonly buffer PointGradient { vec2 point_gradient[]; };

// Not every device adds floats atomically, so this swaps their bits.
void scatter(int at, float amount) {
  uint seen = 0;
  uint expected;
  do {
    expected = seen;
    seen = atomicCompSwap(image_gradient[at], expected, floatBitsToUint(uintBitsToFloat(expected) + amount));
  } while (seen != expected);
}

void main() {
  uint point = gl_GlobalInvocationID.x;
  if (point >= points.length()) return;
  vec2 slope = vec2(0);
  for (int corner = 0; corner < 4; ++corner) {
    Tap tap = tap_of(points[point], corner);
    slope += tap.slopes * tap.weights.yx * value(tap.pixel);
#ifdef BROKEN
    // Forward takes zero outside the image, but this hands those taps to the nearest pixel on the edge.
    tap.pixel = clamp(tap.pixel, ivec2(0), size - 1);
#endif
    if (inside(tap.pixel)) scatter(position(tap.pixel), upstream[point] * tap.weights.x * tap.weights.y);
  }
  point_gradient[point] = upstream[point] * slope;
}
