include(${PROJECT_SOURCE_DIR}/cmake/vulkan.cmake)
gradgate_library(vulkan
  SOURCES backend.cpp context.cpp device.cpp instance.cpp launcher.cpp resources.cpp stream.cpp
  PUBLIC gradgate_engines PRIVATE gradgate_volk)
gradgate_embed_shaders(gradgate_vulkan shaders/gather.comp shaders/map.comp shaders/matmul.comp
                       shaders/reduce.comp shaders/scan.comp shaders/scatter.comp)
# volk opens the loader by name, so the one that was found at build time must be on this library's search path.
if(GRADGATE_VULKAN_LOADER)
  cmake_path(GET GRADGATE_VULKAN_LOADER PARENT_PATH loader_folder)
  set_property(TARGET gradgate_vulkan APPEND PROPERTY BUILD_RPATH ${loader_folder})
  set_property(TARGET gradgate_vulkan APPEND PROPERTY INSTALL_RPATH ${loader_folder})
endif()
