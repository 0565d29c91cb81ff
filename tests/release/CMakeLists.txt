gradgate_pytest(release)

# test_release.py builds these as projects of their own. This gives the linter their flags.
add_library(gradgate_release_programs OBJECT EXCLUDE_FROM_ALL cpp/cases.cpp cpp/results.cpp)
target_link_libraries(gradgate_release_programs PRIVATE gradgate_libtorch)
gradgate_precompiled_torch(gradgate_release_programs)
add_library(gradgate_release_plugin OBJECT EXCLUDE_FROM_ALL c/network.c c/plugin.c)
target_include_directories(gradgate_release_plugin PRIVATE c)
target_link_libraries(gradgate_release_plugin PRIVATE gradgate_c_interface)
