#version 450
// y = x / sqrt(mean(x x) + epsilon) over each row
#include "row.glsl"

layout(binding = 0) readonly buffer X { float16_t x[]; };
layout(binding = 1) writeonly buffer Y { float16_t y[]; };

void main() {
  float squares = 0;
  for (uint at = first(); at < end(); at += GROUP) squares += float(x[at]) * float(x[at]);
  float scale = inversesqrt(row_mean(squares) + epsilon);
  for (uint at = first(); at < end(); at += GROUP) y[at] = float16_t(float(x[at]) * scale);
}
