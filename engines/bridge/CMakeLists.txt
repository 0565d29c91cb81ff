gradgate_library(bridge
  SOURCES activations.cpp backend.cpp convolution.cpp counters.cpp fallback.cpp indexing.cpp linear.cpp losses.cpp
          norms.cpp operators.cpp pointwise.cpp pooling.cpp primitives.cpp recurrent.cpp reductions.cpp
          sampling.cpp shapes.cpp storage.cpp transfers.cpp windows.cpp
  PUBLIC gradgate_engines torch PRIVATE gradgate_cpu)
gradgate_precompiled_torch(gradgate_bridge)
if(GRADGATE_VULKAN)
  target_link_libraries(gradgate_bridge PRIVATE gradgate_vulkan)
  set_source_files_properties(backend.cpp PROPERTIES COMPILE_DEFINITIONS GRADGATE_VULKAN)
endif()
