// One work group for each row. Tensors are float16, and the arithmetic is float32.
#extension GL_EXT_shader_16bit_storage : require
#extension GL_KHR_shader_subgroup_arithmetic : require

const uint GROUP = 64;
layout(local_size_x = GROUP) in;
layout(push_constant) uniform Settings { uint columns; float epsilon; };

shared float partial[GROUP];

// The mean over the row, given each invocation's sum. Right for subgroups of any size.
float row_mean(float value) {
  float sum = subgroupAdd(value);
#ifndef RACY
  // Slower subgroups may still be reading the sums of the last call.
  barrier();
#endif
  if (subgroupElect()) partial[gl_SubgroupID] = sum;
  barrier();
  float total = 0;
  for (uint i = 0; i < gl_NumSubgroups; ++i) total += partial[i];
  return total / columns;
}

uint first() { return gl_WorkGroupID.x * columns + gl_LocalInvocationID.x; }
uint end() { return (gl_WorkGroupID.x + 1) * columns; }
