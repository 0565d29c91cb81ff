# The Vulkan headers, volk, VMA and glslc, and a way to embed shaders.
include(${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
find_package(VulkanHeaders CONFIG REQUIRED)
find_path(GRADGATE_VMA_DIR vk_mem_alloc.h PATH_SUFFIXES vma REQUIRED)
file(STRINGS ${GRADGATE_VMA_DIR}/vk_mem_alloc.h knows_volk REGEX vmaImportVulkanFunctionsFromVolk LIMIT_COUNT 1)
if(NOT knows_volk)
  message(FATAL_ERROR "gradgate needs Vulkan Memory Allocator 3.3 or later, but ${GRADGATE_VMA_DIR} has an older one. "
                      "Set GRADGATE_VMA_DIR, or build without shaders with -DGRADGATE_VULKAN=OFF.")
endif()
find_program(GRADGATE_GLSLC glslc REQUIRED)
find_library(GRADGATE_VULKAN_LOADER vulkan)

# Sets `result` to a folder that holds volk.h and volk.c. conda-forge's package of that name is another library.
function(gradgate_fetch_volk result)
  set(unpacked ${PROJECT_BINARY_DIR}/volk)
  gradgate_unpack_debian_package(libvulkan-volk-dev ${unpacked})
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

# Compiles SOURCE, with any further arguments as glslc's flags, into the array NAME_spirv of a header for TARGET,
# "TARGET_shaders.h".
function(gradgate_embed_shader target name source)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/spirv)
  set(output ${folder}/${name}.inc)
  add_custom_command(OUTPUT ${output}
    COMMAND ${GRADGATE_GLSLC} --target-env=vulkan1.1 -Werror -mfmt=c ${ARGN} -MD -MF ${output}.d -o ${output}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source}
    DEPENDS ${source} DEPFILE ${output}.d VERBATIM)
  target_sources(${target} PRIVATE ${output})
  get_target_property(embedded ${target} GRADGATE_SHADERS)
  if(NOT embedded)
    target_include_directories(${target} SYSTEM PRIVATE ${folder})
    file(GENERATE OUTPUT ${folder}/${target}_shaders.h CONTENT "$<TARGET_PROPERTY:${target},GRADGATE_SHADERS>")
  endif()
  set_property(TARGET ${target} APPEND_STRING PROPERTY GRADGATE_SHADERS
               "constexpr std::uint32_t ${name}_spirv[] =\n#include \"${name}.inc\"\n;\n")
endfunction()
