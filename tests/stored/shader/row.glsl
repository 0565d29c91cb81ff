// One work group for each row, and reductions over it.
const uint GROUP = 16;
layout(local_size_x = GROUP) in;
layout(push_constant) uniform Sizes { uint columns; };

shared float partial[GROUP];

// The largest, or else the sum, of the values of every invocation.
float reduce(float value, bool largest) {
  uint lane = gl_LocalInvocationID.x;
  barrier();
  partial[lane] = value;
  barrier();
  for (uint width = GROUP / 2; width > 0; width /= 2) {
    if (lane < width) {
      float other = partial[lane + width];
      partial[lane] = largest ? max(partial[lane], other) : partial[lane] + other;
    }
    barrier();
  }
  return partial[0];
}

uint first() { return gl_WorkGroupID.x * columns + gl_LocalInvocationID.x; }
uint end() { return (gl_WorkGroupID.x + 1) * columns; }
