// A tiled matrix product. The including shader defines left(row, i) and right(i, column), which give 0
// outside their matrices.
layout(constant_id = 0) const uint TILE = 8;
layout(local_size_x_id = 0, local_size_y_id = 0) in;

shared float left_tile[TILE][TILE];
shared float right_tile[TILE][TILE];

float left(uint row, uint i);
float right(uint i, uint column);

// Every invocation of the group must call this, also those past the border.
float tiled_product(uint row, uint column, uint depth) {
  uvec2 local = gl_LocalInvocationID.xy;
  float sum = 0;
  for (uint start = 0; start < depth; start += TILE) {
    left_tile[local.y][local.x] = left(row, start + local.x);
    right_tile[local.y][local.x] = right(start + local.y, column);
    barrier();
    for (uint i = 0; i < TILE; ++i) sum += left_tile[local.y][i] * right_tile[i][local.x];
    barrier();
  }
  return sum;
}
