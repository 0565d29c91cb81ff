#version 450
// y = relu(x weight' + bias)
#include "tile.glsl"

layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) readonly buffer Weight { float weight[]; };
layout(binding = 2) readonly buffer Bias { float bias[]; };
layout(binding = 3) writeonly buffer Y { float y[]; };
layout(push_constant) uniform Sizes { uint m, k, n; };

float left(uint row, uint i) { return row < m && i < k ? x[row * k + i] : 0; }
float right(uint i, uint column) { return i < k && column < n ? weight[column * k + i] : 0; }

void main() {
  uint row = gl_GlobalInvocationID.y;
  uint column = gl_GlobalInvocationID.x;
  float sum = tiled_product(row, column, k);
  if (row < m && column < n) y[row * n + column] = max(sum + bias[column], 0);
}
