enable_testing()
find_package(Boost CONFIG REQUIRED COMPONENTS unit_test_framework)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)

add_library(gradgate_test_main OBJECT ${PROJECT_SOURCE_DIR}/tests/main.cpp)
target_link_libraries(gradgate_test_main PUBLIC Boost::unit_test_framework)

# gradgate_test(NAME [SOURCES ...] LINK libs...) makes the Boost.Test program test_NAME, by default from all of the
# folder, and the CTest entry NAME.
function(gradgate_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  if(NOT arg_SOURCES)
    gradgate_sources(arg_SOURCES)
  endif()
  add_executable(test_${name} ${arg_SOURCES})
  target_link_libraries(test_${name} PRIVATE gradgate_test_main ${arg_LINK})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  # Boost's signal handler is unsafe beside autograd and driver threads.
  add_test(NAME ${name} COMMAND test_${name} --catch_system_errors=no)
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

# gradgate_pytest(NAME) runs pytest on the current folder, with the built gradgate on PATH and importable.
function(gradgate_pytest name)
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin
                  PYTHONPATH=path_list_prepend:${PROJECT_BINARY_DIR}/python GRADGATE_BUILD=set:${PROJECT_BINARY_DIR}
                  ${GRADGATE_PYTEST_ENVIRONMENT})
  set_tests_properties(${name} PROPERTIES TIMEOUT 2400 ENVIRONMENT_MODIFICATION "${environment}")
endfunction()
