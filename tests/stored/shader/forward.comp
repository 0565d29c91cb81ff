#version 450
// y = softmax(x) over each row
#include "row.glsl"

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Y { float y[]; };

void main() {
  float peak = x[end() - 1];
  for (uint at = first(); at < end(); at += GROUP) peak = max(peak, x[at]);
  peak = reduce(peak, true);
  float sum = 0;
  for (uint at = first(); at < end(); at += GROUP) sum += exp(x[at] - peak);
  sum = reduce(sum, false);
  for (uint at = first(); at < end(); at += GROUP) y[at] = exp(x[at] - peak) / sum;
}
