if(NOT TARGET gradgate_shader)
  return()
endif()

find_package(nlohmann_json 3.11 CONFIG REQUIRED)
gradgate_test(
  shader_adapter
  SOURCES audit_test.cpp expression_test.cpp manifest_test.cpp races_test.cpp reference_test.cpp subject_test.cpp
          sweep_test.cpp types_test.cpp workbench.cpp
  LINK gradgate_c gradgate_shader nlohmann_json::nlohmann_json ${GRADGATE_SHADERC})
set_tests_properties(shader_adapter PROPERTIES ENVIRONMENT GRADGATE_VULKAN_VALIDATION=1)
gradgate_pytest(shader_examples)
