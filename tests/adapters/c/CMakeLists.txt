gradgate_test(c_adapter SOURCES cases_test.cpp device_test.cpp subject_test.cpp LINK gradgate_c ${CMAKE_DL_LIBS})
gradgate_pytest(c_example)

# The tests above build these for themselves. This gives the linter their flags.
add_library(c_example_objects OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/c/network.c
                                                      ${PROJECT_SOURCE_DIR}/examples/c/plugin.c overruns.c tail.c)
target_link_libraries(c_example_objects PRIVATE gradgate_c_interface)
