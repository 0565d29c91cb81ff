# Every operator passes through these files, and unoptimised they take most of the time of a small one. They cannot
# share the unoptimised precompiled header, so they are one unit that reads LibTorch's headers once.
add_library(gradgate_bridge_core OBJECT backend.cpp counters.cpp fallback.cpp operators.cpp primitives.cpp
            storage.cpp transfers.cpp)
gradgate_expose_folder(gradgate_bridge_core)
set_target_properties(gradgate_bridge_core PROPERTIES UNITY_BUILD ON)
target_link_libraries(gradgate_bridge_core PRIVATE gradgate_cpu torch)

gradgate_library(bridge ON_TORCH
  SOURCES activations.cpp convolution.cpp indexing.cpp linear.cpp losses.cpp norms.cpp plugin.cpp pointwise.cpp pooling.cpp
          recurrent.cpp reductions.cpp sampling.cpp shapes.cpp windows.cpp
  PUBLIC gradgate_engines torch PRIVATE gradgate_bridge_core gradgate_cpu)

if(GRADGATE_VULKAN)
  target_link_libraries(gradgate_bridge PRIVATE gradgate_vulkan)
  target_link_libraries(gradgate_bridge_core PRIVATE gradgate_vulkan)
  target_compile_definitions(gradgate_bridge_core PRIVATE GRADGATE_VULKAN)
endif()
