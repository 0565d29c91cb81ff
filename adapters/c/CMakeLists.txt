find_package(dlpack CONFIG REQUIRED)

# What a plugin compiles against: headers only. A copy of DLPack's lies beside ours, so that a plugin needs
# nothing else, and the build tree has both where an installation does.
get_target_property(dlpack_folders dlpack::dlpack INTERFACE_INCLUDE_DIRECTORIES)
find_file(GRADGATE_DLPACK_HEADER dlpack/dlpack.h PATHS ${dlpack_folders} NO_DEFAULT_PATH REQUIRED)
set(headers ${PROJECT_BINARY_DIR}/include/gradgate)
file(GLOB_RECURSE own_headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include/gradgate include/gradgate/*.h)
foreach(header IN LISTS own_headers)
  configure_file(include/gradgate/${header} ${headers}/${header} COPYONLY)
endforeach()
configure_file(${GRADGATE_DLPACK_HEADER} ${headers}/dlpack/dlpack.h COPYONLY)
# From a wheel they go to the include folder of the environment, as from any other installation.
if(SKBUILD)
  set(data_folder ${SKBUILD_DATA_DIR}/)
endif()
install(DIRECTORY ${headers} DESTINATION ${data_folder}include)

add_library(gradgate_c_interface INTERFACE)
target_include_directories(gradgate_c_interface INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(gradgate_c_interface INTERFACE dlpack::dlpack)

gradgate_library(c PUBLIC gradgate_subject gradgate_c_interface PRIVATE gradgate_authored gradgate_os ${CMAKE_DL_LIBS})
