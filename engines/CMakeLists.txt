gradgate_library(engines SOURCES engine.cpp kernels.cpp normal_form.cpp packs.cpp tampering.cpp view.cpp
                 PUBLIC gradgate_subject)
if(GRADGATE_VULKAN)
  add_subdirectory(vulkan)
endif()
find_package(hwy CONFIG)
# Only the bridge needs the cpu engine, so a build without LibTorch goes on without Highway.
if(hwy_FOUND OR GRADGATE_LIBTORCH)
  add_subdirectory(cpu)
endif()
if(GRADGATE_LIBTORCH AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/bridge/CMakeLists.txt)
  add_subdirectory(bridge)
endif()
