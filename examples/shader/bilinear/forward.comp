#version 450
#include "taps.glsl"

layout(binding = 2) writeonly buffer Samples { float samples[]; };

void main() {
  uint point = gl_GlobalInvocationID.x;
  if (point >= points.length()) return;
  float sum = 0;
  for (int corner = 0; corner < 4; ++corner) {
    Tap tap = tap_of(points[point], corner);
    sum += tap.weights.x * tap.weights.y * value(tap.pixel);
  }
  samples[point] = sum;
}
