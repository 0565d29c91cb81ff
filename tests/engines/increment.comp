#version 450
layout(local_size_x = 1) in;
layout(constant_id = 3) const uint factor = 1;
layout(push_constant) uniform Push { uint step; };
layout(set = 0, binding = 2) buffer Values { uint values[]; };
layout(set = 1, binding = 0) uniform Shift { uint shift; };

void main() { values[gl_GlobalInvocationID.x] = values[gl_GlobalInvocationID.x] * factor + step + shift; }
