if(NOT TARGET gradgate_vulkan)
  return()
endif()

find_package(SPIRV-Tools CONFIG REQUIRED)
find_package(SPIRV-Tools-opt CONFIG REQUIRED)
find_library(GRADGATE_SHADERC NAMES shaderc_shared shaderc REQUIRED)
find_path(GRADGATE_SHADERC_INCLUDE shaderc/shaderc.hpp REQUIRED)

gradgate_library(shader PUBLIC gradgate_subject
                 PRIVATE gradgate_authored gradgate_vulkan SPIRV-Tools-opt SPIRV-Tools ${GRADGATE_SHADERC})
target_compile_definitions(gradgate_shader PRIVATE SPV_ENABLE_UTILITY_CODE)
target_include_directories(gradgate_shader SYSTEM PRIVATE ${GRADGATE_SHADERC_INCLUDE})
install(FILES ${PROJECT_SOURCE_DIR}/reports/schemas/manifest.schema.json DESTINATION share/gradgate/schemas)
