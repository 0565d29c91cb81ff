find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
add_library(gradgate_conformance STATIC suite.cpp)
target_link_libraries(gradgate_conformance PUBLIC gradgate_subject)

add_library(gradgate_conformance_plugin OBJECT ${PROJECT_SOURCE_DIR}/examples/c/network.c
                                               ${PROJECT_SOURCE_DIR}/examples/c/plugin.c)
target_link_libraries(gradgate_conformance_plugin PRIVATE gradgate_c_interface)

gradgate_test(conformance SOURCES native_test.cpp
              LINK gradgate_conformance gradgate_conformance_plugin gradgate_c gradgate_libtorch gradgate_shader)
gradgate_precompiled_torch(test_conformance)
set_property(SOURCE native_test.cpp PROPERTY COMPILE_DEFINITIONS GRADGATE_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

pybind11_add_module(conformance NO_EXTRAS module.cpp)
target_link_libraries(conformance PRIVATE gradgate_conformance)
target_compile_options(conformance PRIVATE -O0)
set_target_properties(conformance PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
list(APPEND GRADGATE_PYTEST_ENVIRONMENT PYTHONPATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
gradgate_pytest(conformance_python)
