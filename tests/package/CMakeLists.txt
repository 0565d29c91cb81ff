gradgate_test(check SOURCES check.cpp LINK gradgate_check gradgate_libtorch)
gradgate_precompiled_torch(test_check)
gradgate_pytest(package)

# test_package.py builds the example. This target only gives editors and clang-tidy its compile commands.
add_library(gradgate_cpp_example OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/broken.cpp
                                                         ${PROJECT_SOURCE_DIR}/examples/cpp/cases.cpp)
target_link_libraries(gradgate_cpp_example PRIVATE gradgate_libtorch)
gradgate_precompiled_torch(gradgate_cpp_example)
