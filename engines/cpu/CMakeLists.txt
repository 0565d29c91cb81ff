find_package(hwy CONFIG REQUIRED)
gradgate_library(cpu SOURCES backend.cpp fold.cpp index.cpp map.cpp matmul.cpp vector_map.cpp
                 PUBLIC gradgate_engines PRIVATE hwy::hwy)
# Each target costs a compilation, and these add nothing for float32 or have no vectors of a fixed size.
target_compile_definitions(gradgate_cpu PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)")
