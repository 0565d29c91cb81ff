# Everything that `gradgate` needs at run time, without the tests.
add_custom_target(gradgate_product)
if(PROJECT_IS_TOP_LEVEL)
  add_custom_target(product)
  add_dependencies(product gradgate_product)
endif()

# Lets TARGET, and whatever links it, include the current folder as "folder/header.h". Each target gets an
# include root that holds only its own folder, so including a folder that is not linked does not compile.
function(gradgate_expose_folder target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${root}>
                                              $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endfunction()

# gradgate_library(NAME SOURCES ... [PUBLIC libs...] [PRIVATE libs...]) makes libgradgate_NAME.so.
# Shared, because a second copy of the registry or the bridge inside a plugin would register twice.
function(gradgate_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  set(target gradgate_${name})
  add_library(${target} SHARED ${arg_SOURCES})
  gradgate_expose_folder(${target})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_compile_definitions(${target} PRIVATE GRADGATE_VERSION="${PROJECT_VERSION}")
  add_dependencies(gradgate_product ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endfunction()
