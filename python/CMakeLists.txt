find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS extension gradgate)
file(GLOB sources extension/*.cpp)
pybind11_add_module(gradgate_python NO_EXTRAS ${sources})
gradgate_expose_folder(gradgate_python)
target_link_libraries(gradgate_python PRIVATE gradgate_aten gradgate_runner gradgate_reports gradgate_wording gradgate_loader)
target_compile_definitions(gradgate_python PRIVATE GRADGATE_VERSION="${PROJECT_VERSION}")
# The loops over elements are the harness's, so more optimisation here would only slow the build.
target_compile_options(gradgate_python PRIVATE -O1)
target_precompile_headers(gradgate_python PRIVATE <pybind11/pybind11.h> <pybind11/numpy.h> <pybind11/stl.h>
                                                  <harness/subject/case.h>)
target_compile_options(gradgate_python PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
add_dependencies(gradgate_product gradgate_python)

# In the build tree the package is the extension beside links to its sources.
set(package ${PROJECT_BINARY_DIR}/python/gradgate)
set_target_properties(gradgate_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/gradgate gradgate/*)
foreach(source IN LISTS sources)
  if(NOT source STREQUAL "__pycache__")
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/gradgate/${source} ${package}/${source} SYMBOLIC)
  endif()
endforeach()

# Outside a wheel, pytest finds the plugin by this entry point, wherever the package is on PYTHONPATH.
set(plugin ${PROJECT_BINARY_DIR}/python/pytest_gradgate)
set(metadata ${plugin}-0.dist-info)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/pytest_gradgate ${plugin} SYMBOLIC)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: pytest-gradgate\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${metadata}/entry_points.txt "[pytest11]\ngradgate = pytest_gradgate\n")

# A wheel's package is itself the installation prefix, with bin and lib inside it.
if(SKBUILD)
  set(destination .)
  set(libraries lib)
else()
  set(destination python/gradgate)
  set(libraries ../../lib)
  install(DIRECTORY pytest_gradgate ${metadata} DESTINATION python PATTERN __pycache__ EXCLUDE)
endif()
set_target_properties(gradgate_python PROPERTIES INSTALL_RPATH "$ORIGIN/${libraries}")
install(TARGETS gradgate_python LIBRARY DESTINATION ${destination})
install(DIRECTORY gradgate/ DESTINATION ${destination} PATTERN __pycache__ EXCLUDE)
