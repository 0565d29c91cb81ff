// For the few loops that run over every element of a model.
#pragma once

namespace gradgate {

#ifdef __x86_64__
template <class Loop>
[[gnu::target("avx2"), gnu::flatten]] auto with_avx2(const Loop& given) {
  const Loop loop = given;  // What a local copy has captured cannot be overwritten by the loop.
  return loop();
}
#endif

/// Calls `loop` as compiled for AVX2, where the processor has it. That has no fused multiply-add, so the bits
/// are the same either way.
template <class Loop>
auto vectorised(const Loop& loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2(loop);
#endif
  return loop();
}

}  // namespace gradgate
