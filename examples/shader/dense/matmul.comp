#version 450
// c = a b, or a' b
#include "tile.glsl"

layout(constant_id = 1) const bool TRANSPOSE = false;

layout(binding = 0) readonly buffer A { float a[]; };
layout(binding = 1) readonly buffer B { float b[]; };
layout(binding = 2) writeonly buffer C { float c[]; };
layout(push_constant) uniform Sizes { uint rows, depth, columns; };

float left(uint row, uint i) {
#ifdef BROKEN
  // Tests the tile instead of the row, so the border tile of c is computed from zeros.
  bool inside = (row / TILE + 1) * TILE <= rows;
#else
  bool inside = row < rows;
#endif
  return inside && i < depth ? a[TRANSPOSE ? i * rows + row : row * depth + i] : 0;
}

float right(uint i, uint column) { return i < depth && column < columns ? b[i * columns + column] : 0; }

void main() {
  uint row = gl_GlobalInvocationID.y;
  uint column = gl_GlobalInvocationID.x;
  float sum = tiled_product(row, column, depth);
  if (row < rows && column < columns) c[row * columns + column] = sum;
}
