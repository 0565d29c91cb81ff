# What outside projects use: the same targets and functions from add_subdirectory and from an installation.
include(CMakePackageConfigHelpers)

foreach(library libtorch surface check)
  add_library(gradgate::${library} ALIAS gradgate_${library})
  target_compile_features(gradgate_${library} INTERFACE cxx_std_20)
endforeach()
set(package_sources ${CMAKE_CURRENT_LIST_DIR}/package)
include(${package_sources}/functions.cmake)

set(package_folder lib/cmake/gradgate)
configure_package_config_file(${package_sources}/config.cmake.in gradgate-config.cmake
                              INSTALL_DESTINATION ${package_folder})
write_basic_package_version_file(gradgate-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gradgate-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/gradgate-config-version.cmake
              ${package_sources}/functions.cmake ${package_sources}/discover.cmake ${package_sources}/main.cpp.in
        DESTINATION ${package_folder})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/gradgate ${PROJECT_BINARY_DIR}/generated/gradgate DESTINATION include)
