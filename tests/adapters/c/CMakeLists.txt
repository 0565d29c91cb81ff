gradgate_test(c_adapter SOURCES cases_test.cpp subject_test.cpp LINK gradgate_c ${CMAKE_DL_LIBS})
gradgate_pytest(c_example)

# The test above builds the example as a project of its own. This gives the linter its flags.
add_library(c_example_objects OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/c/network.c
                                                      ${PROJECT_SOURCE_DIR}/examples/c/plugin.c)
target_link_libraries(c_example_objects PRIVATE gradgate_c_interface)
