#version 450
// The gradient before the ReLU, and its column sums, which are the gradient of the bias.
layout(local_size_x = 32) in;

layout(binding = 0) readonly buffer Y { float y[]; };
layout(binding = 1) readonly buffer Upstream { float upstream[]; };
layout(binding = 2) writeonly buffer Delta { float delta[]; };
layout(binding = 3) writeonly buffer BiasGradient { float bias_gradient[]; };
layout(push_constant) uniform Sizes { uint m, n; };

void main() {
  uint column = gl_GlobalInvocationID.x;
  if (column >= n) return;
  float sum = 0;
  for (uint at = column; at < m * n; at += n) {
    float passed = y[at] > 0 ? upstream[at] : 0;
    delta[at] = passed;
    sum += passed;
  }
  bias_gradient[column] = sum;
}
