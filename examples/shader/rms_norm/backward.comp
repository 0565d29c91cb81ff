#version 450
// dx = scale (dy - x scale scale mean(x dy)). It may be written over dy.
#include "row.glsl"

layout(binding = 0) readonly buffer X { float16_t x[]; };
layout(binding = 1) readonly buffer Upstream { float16_t dy[]; };
layout(binding = 2) writeonly buffer Gradient { float16_t dx[]; };

void main() {
  float squares = 0;
  float products = 0;
  for (uint at = first(); at < end(); at += GROUP) {
    squares += float(x[at]) * float(x[at]);
    products += float(x[at]) * float(dy[at]);
  }
  float scale = inversesqrt(row_mean(squares) + epsilon);
  float along = row_mean(products) * scale * scale;
  for (uint at = first(); at < end(); at += GROUP) dx[at] = float16_t(scale * (float(dy[at]) - float(x[at]) * along));
}
