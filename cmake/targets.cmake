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

# Most of a file's time would go into the standard library's headers. Clang keeps their template instances in a
# precompiled header, which every target that calls gradgate_precompiled_std shares.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  find_package(nlohmann_json 3.11 CONFIG REQUIRED)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/std_header.cpp CONTENT "")
  add_library(gradgate_std_header OBJECT ${PROJECT_BINARY_DIR}/std_header.cpp)
  target_link_libraries(gradgate_std_header PRIVATE nlohmann_json::nlohmann_json)
  target_precompile_headers(gradgate_std_header PRIVATE ${PROJECT_SOURCE_DIR}/cmake/precompiled.h)
  target_compile_options(gradgate_std_header PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
endif()

function(gradgate_precompiled_std target)
  if(TARGET gradgate_std_header)
    set_target_properties(${target} PROPERTIES DEFINE_SYMBOL "")
    target_compile_options(${target} PRIVATE -fPIC)
    target_precompile_headers(${target} REUSE_FROM gradgate_std_header)
  endif()
endfunction()

# gradgate_library(NAME [ON_TORCH] [SOURCES ...] [PUBLIC libs...] [PRIVATE libs...]) makes libgradgate_NAME.so, by default from
# all of the folder.
# Shared, because a second copy of the registry or the bridge inside a plugin would register twice.
function(gradgate_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ON_TORCH" "" "SOURCES;PUBLIC;PRIVATE")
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
  else()
    gradgate_precompiled_std(${target})
  endif()
  add_dependencies(gradgate_product ${target})
  install(TARGETS ${target} LIBRARY DESTINATION lib)
endfunction()
