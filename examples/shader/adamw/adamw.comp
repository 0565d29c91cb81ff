#version 450
layout(local_size_x = 64) in;

layout(binding = 0) buffer Weight { float weight[]; };
layout(binding = 1) readonly buffer Gradient { float gradient[]; };
layout(binding = 2) buffer Mean { float mean[]; };
layout(binding = 3) buffer Square { float square[]; };
layout(push_constant) uniform Settings { uint n; float lr, weight_decay, mean_scale, square_scale; };

void main() {
  const uint i = gl_GlobalInvocationID.x;
  if (i >= n) return;
  float g = gradient[i];
  float decay = weight_decay * weight[i];
#ifdef BROKEN
  // The decay goes through the moments, as in Adam.
  g += decay;
  decay = 0;
#endif
  mean[i] = mix(mean[i], g, 0.1);
  square[i] = mix(square[i], g * g, 0.001);
  weight[i] -= lr * (mean[i] * mean_scale / (sqrt(square[i] * square_scale) + 1e-8) + decay);
}
