# Most of a file's time would go into headers. Clang keeps their template instances in a precompiled header, which
# several targets share:
#   std        the standard library and JSON
#   subject    those and harness/subject
#   cold       as `subject`, and unoptimised, which halves the time, for code that leaves the loops over
#              weights to others

# A precompiled header holds the paths of the checkout that made it, so no compiler cache may hand it to another.
function(gradgate_precompile target)
  target_precompile_headers(${target} PRIVATE ${ARGN})
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "")
endfunction()

function(gradgate_header_target name header)
  set(target gradgate_${name}_header)
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/std_header.cpp)
  target_link_libraries(${target} PRIVATE nlohmann_json::nlohmann_json)
  gradgate_precompile(${target} ${PROJECT_SOURCE_DIR}/cmake/${header})
  target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp" ${ARGN})
endfunction()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  find_package(nlohmann_json 3.11 CONFIG REQUIRED)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/std_header.cpp CONTENT "")
  set(own_headers -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include)
  gradgate_header_target(std precompiled.h)
  gradgate_header_target(subject precompiled_subject.h ${own_headers})
  gradgate_header_target(cold precompiled_subject.h ${own_headers} -O0)
endif()

function(gradgate_precompiled target name)
  if(name STREQUAL cold)
    target_compile_options(${target} PRIVATE -O0)
  endif()
  if(TARGET gradgate_${name}_header)
    set_target_properties(${target} PROPERTIES DEFINE_SYMBOL "")
    target_compile_options(${target} PRIVATE -fPIC)
    target_precompile_headers(${target} REUSE_FROM gradgate_${name}_header)
  endif()
endfunction()
