#version 450
// Each invocation keeps a tile of `variant` × `variant` sums in registers, so a value loaded is used that many
// times. A tile's columns are spread across the row, so that neighbouring invocations read neighbours.
// arguments.x is the length of the sums.
#include "views.glsl"

const uint tile = variant;

void main() {
  if (invocation() >= invocations) return;
  uint rows = shape[1], columns = shape[2];
  uint tiles_down = (rows + tile - 1) / tile, tiles_across = (columns + tile - 1) / tile;
  uint band = invocation() / tiles_across, left = invocation() - band * tiles_across;
  uint batch = band / tiles_down, top = (band - batch * tiles_down) * tile;
  uvec4 first = offsets + batch * strides[0];

  // Past the border the last row or column is repeated, and its sums are dropped.
  uint a_at[tile], b_at[tile];
  float sums[tile * tile];
  [[unroll]] for (uint i = 0; i < tile; ++i) {
    a_at[i] = first.y + min(top + i, rows - 1) * strides[1].y;
    b_at[i] = first.z + min(left + i * tiles_across, columns - 1) * strides[2].z;
  }
  [[unroll]] for (uint i = 0; i < tile * tile; ++i) sums[i] = 0;

  uint a_step = strides[2].y, b_step = strides[1].z;
  for (uint k = 0; k < arguments.x; ++k) {
    float b[tile];
    [[unroll]] for (uint j = 0; j < tile; ++j) b[j] = real2(b_at[j] + k * b_step);
    [[unroll]] for (uint i = 0; i < tile; ++i) {
      float a = real1(a_at[i] + k * a_step);
      [[unroll]] for (uint j = 0; j < tile; ++j) sums[i * tile + j] += a * b[j];
    }
  }

  [[unroll]] for (uint i = 0; i < tile * tile; ++i) {
    uint row = top + i / tile, column = left + i % tile * tiles_across;
    uvec4 at = first + row * strides[1] + column * strides[2];
    if (row < rows && column < columns) store(at.x, sums[i] + real3(at.w));
  }
}
