include(${PROJECT_SOURCE_DIR}/cmake/vulkan.cmake)
gradgate_library(vulkan
  SOURCES backend.cpp context.cpp device.cpp instance.cpp launcher.cpp resources.cpp stream.cpp
  PUBLIC gradgate_engines PRIVATE gradgate_volk)
foreach(kernel gather matmul reduce scan scatter)
  gradgate_embed_shader(gradgate_vulkan ${kernel} shaders/${kernel}.comp)
endforeach()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../ops.def)
file(STRINGS ../ops.def rows REGEX "^OP")
foreach(row IN LISTS rows)
  if(row MATCHES "^OP.([a-z0-9_]+), ., ([a-z]+)")
    gradgate_embed_shader(gradgate_vulkan map_${CMAKE_MATCH_1} shaders/map.comp
                          -DFORMULA=${CMAKE_MATCH_1}_of -DDOMAIN_${CMAKE_MATCH_2})
  endif()
endforeach()

# volk opens the loader by name, so the one that was found at build time must be on this library's search path.
if(GRADGATE_VULKAN_LOADER)
  cmake_path(GET GRADGATE_VULKAN_LOADER PARENT_PATH loader_folder)
  set_property(TARGET gradgate_vulkan APPEND PROPERTY BUILD_RPATH ${loader_folder})
  set_property(TARGET gradgate_vulkan APPEND PROPERTY INSTALL_RPATH ${loader_folder})
endif()
