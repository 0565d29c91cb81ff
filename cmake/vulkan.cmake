# The Vulkan headers, volk, VMA and glslc, and a way to embed shaders.
find_package(VulkanHeaders CONFIG REQUIRED)
find_path(GRADGATE_VMA_DIR vk_mem_alloc.h PATH_SUFFIXES vma REQUIRED)
find_program(GRADGATE_GLSLC glslc REQUIRED)
find_library(GRADGATE_VULKAN_LOADER vulkan)

# Sets `result` to a folder that holds volk.h and volk.c. conda-forge's package of that name is another library.
function(gradgate_fetch_volk result)
  set(unpacked ${PROJECT_BINARY_DIR}/volk)
  find_program(GRADGATE_APT_GET apt-get)
  if(GRADGATE_APT_GET AND NOT EXISTS ${unpacked}/usr/include/volk.c)
    # With package lists of its own, apt needs no root and works where `apt-get update` has never run.
    file(MAKE_DIRECTORY ${unpacked}/lists/partial ${unpacked}/cache)
    set(own_lists -o Dir::State::Lists=${unpacked}/lists -o Dir::Cache=${unpacked}/cache)
    execute_process(COMMAND ${GRADGATE_APT_GET} download libvulkan-volk-dev WORKING_DIRECTORY ${unpacked}
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
      execute_process(COMMAND ${GRADGATE_APT_GET} ${own_lists} update OUTPUT_QUIET ERROR_QUIET)
      execute_process(COMMAND ${GRADGATE_APT_GET} ${own_lists} download libvulkan-volk-dev
                      WORKING_DIRECTORY ${unpacked} OUTPUT_QUIET ERROR_QUIET)
    endif()
    file(GLOB package ${unpacked}/*.deb)
    if(package)
      execute_process(COMMAND dpkg-deb --extract ${package} ${unpacked} COMMAND_ERROR_IS_FATAL ANY)
    endif()
  endif()
  if(EXISTS ${unpacked}/usr/include/volk.c)
    set(${result} ${unpacked}/usr/include PARENT_SCOPE)
    return()
  endif()
  message(STATUS "Fetching volk from GitHub. To use a copy of your own, set GRADGATE_VOLK_DIR to the folder of volk.c.")
  include(FetchContent)
  FetchContent_Declare(volk GIT_REPOSITORY https://github.com/zeux/volk.git GIT_TAG vulkan-sdk-1.3.296.0
                       GIT_SHALLOW ON SOURCE_SUBDIR no-build)
  FetchContent_MakeAvailable(volk)
  set(${result} ${volk_SOURCE_DIR} PARENT_SCOPE)
endfunction()

find_path(GRADGATE_VOLK_DIR volk.c PATH_SUFFIXES volk Volk HINTS $ENV{VULKAN_SDK}/include)
set(volk_source ${GRADGATE_VOLK_DIR})
if(NOT volk_source)
  gradgate_fetch_volk(volk_source)
endif()
# Copied, so that a system's whole include folder does not come with them.
set(volk_copy ${CMAKE_CURRENT_BINARY_DIR}/volk)
file(COPY ${volk_source}/volk.h ${volk_source}/volk.c DESTINATION ${volk_copy})
file(CONFIGURE OUTPUT ${volk_copy}/vma.cpp
     CONTENT "#include <volk.h>\n#define VMA_IMPLEMENTATION\n#include <vk_mem_alloc.h>\n")

add_library(gradgate_volk STATIC ${volk_copy}/volk.c ${volk_copy}/vma.cpp)
target_include_directories(gradgate_volk SYSTEM PUBLIC ${volk_copy} ${GRADGATE_VMA_DIR})
target_compile_definitions(gradgate_volk PUBLIC VMA_STATIC_VULKAN_FUNCTIONS=0 VMA_DYNAMIC_VULKAN_FUNCTIONS=0
                           PRIVATE NDEBUG)
target_link_libraries(gradgate_volk PUBLIC Vulkan::Headers ${CMAKE_DL_LIBS})
# volk's pointers bear the names of the loader's functions, and must not be exported in their place.
set_target_properties(gradgate_volk PROPERTIES C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
                      COMPILE_WARNING_AS_ERROR OFF)

# Compiles each NAME.comp, so that TARGET can write `const std::uint32_t code[] = {\n#include "NAME.spv.inc"\n};`.
function(gradgate_embed_shaders target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/spirv)
  file(MAKE_DIRECTORY ${folder})
  foreach(shader IN LISTS ARGN)
    cmake_path(GET shader STEM name)
    set(output ${folder}/${name}.spv.inc)
    add_custom_command(OUTPUT ${output}
      COMMAND ${GRADGATE_GLSLC} --target-env=vulkan1.1 -Werror -mfmt=num -I ${PROJECT_SOURCE_DIR}
              -MD -MF ${output}.d -o ${output} ${CMAKE_CURRENT_SOURCE_DIR}/${shader}
      DEPENDS ${shader} DEPFILE ${output}.d VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endforeach()
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
