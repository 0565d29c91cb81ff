#version 450
// The peer of the engine's matmul: one invocation for each element of a square product.
layout(local_size_x = 16, local_size_y = 8) in;
layout(constant_id = 0) const uint side = 1;
layout(binding = 0) writeonly buffer Product { float product[]; };
layout(binding = 1) readonly buffer Left { float left[]; };
layout(binding = 2) readonly buffer Right { float right[]; };

void main() {
  uint row = gl_GlobalInvocationID.y, column = gl_GlobalInvocationID.x;
  float sum = 0;
  for (uint k = 0; k < side; ++k) sum += left[row * side + k] * right[k * side + column];
  product[row * side + column] = sum;
}
