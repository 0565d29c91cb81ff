if(NOT TARGET gradgate_shader)
  return()
endif()

find_package(nlohmann_json 3.11 CONFIG REQUIRED)
gradgate_test(
  shader_adapter
  SOURCES audit_test.cpp expression_test.cpp manifest_test.cpp order_test.cpp races_test.cpp reference_test.cpp
          subject_test.cpp sweep_test.cpp types_test.cpp workbench.cpp
  LINK gradgate_c gradgate_shader gradgate_vulkan nlohmann_json::nlohmann_json ${GRADGATE_SHADERC})
set_tests_properties(shader_adapter PROPERTIES ENVIRONMENT GRADGATE_VULKAN_VALIDATION=1)

add_library(atomics_driver MODULE atomics_driver.c)
target_include_directories(atomics_driver SYSTEM PRIVATE $<TARGET_PROPERTY:gradgate_volk,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(atomics_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
gradgate_pytest(shader_examples)
