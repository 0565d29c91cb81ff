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
  get_target_property(type ${target} TYPE)
  set(scope PUBLIC)
  if(type STREQUAL INTERFACE_LIBRARY)
    set(scope INTERFACE)
  endif()
  target_include_directories(${target} ${scope} $<BUILD_INTERFACE:${root}>
                                                $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endfunction()

# gradgate_sources(VARIABLE [EXCEPT files...]) lists the C++ files in and below the current folder, but for
# subfolders with a CMakeLists.txt of their own. The folders are watched in place of the glob, which Ninja would
# check again on every run.
function(gradgate_sources variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "EXCEPT")
  file(GLOB_RECURSE entries LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
  file(GLOB other_targets RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
  foreach(other IN LISTS other_targets)
    cmake_path(GET other PARENT_PATH folder)
    list(FILTER entries EXCLUDE REGEX "^${folder}(/|$)")
  endforeach()
  foreach(entry . ${entries})
    if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/${entry} AND NOT entry MATCHES "__pycache__")
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${entry})
    endif()
  endforeach()
  list(FILTER entries INCLUDE REGEX "[.]cpp$")
  list(REMOVE_ITEM entries "" ${arg_EXCEPT})
  set(${variable} ${entries} PARENT_SCOPE)
endfunction()

# gradgate_library(NAME [ON_TORCH | HEADER name] [SOURCES ...] [PUBLIC libs...] [PRIVATE libs...]) makes
# libgradgate_NAME.so, by default from all of the folder and with the precompiled header `std`.
# Shared, because a second copy of the registry or the bridge inside a plugin would register twice.
function(gradgate_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ON_TORCH" "HEADER" "SOURCES;PUBLIC;PRIVATE")
  set(target gradgate_${name})
  if(NOT arg_SOURCES)
    gradgate_sources(arg_SOURCES)
  endif()
  add_library(${target} SHARED ${arg_SOURCES})
  gradgate_expose_folder(${target})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_compile_definitions(${target} PRIVATE GRADGATE_VERSION="${PROJECT_VERSION}")
  if(arg_ON_TORCH)
    gradgate_precompiled_torch(${target})
  elseif(arg_HEADER)
    gradgate_precompiled(${target} ${arg_HEADER})
  else()
    gradgate_precompiled(${target} std)
  endif()
  # Otherwise another library's unoptimised copy of an inline function could stand in for this one's.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions)
  add_dependencies(gradgate_product ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endfunction()
