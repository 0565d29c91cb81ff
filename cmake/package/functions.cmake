# gradgate_add_cases(NAME sources...) builds libNAME.so, for `gradgate check libNAME.so`.
function(gradgate_add_cases name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PRIVATE gradgate::libtorch)
  if(TARGET gradgate_cli)  # gradgate is part of this build, and the plugin is of no use without the command.
    add_dependencies(${name} gradgate_cli gradgate_c)
  endif()
endfunction()

# gradgate_add_tests(NAME plugins... [ENGINES ...] [CONTRACTS ...] [SEED n] [STRICT]) builds the Boost.Test program
# NAME from targets of gradgate_add_cases, and gives CTest one test for each case, engine and contract.
function(gradgate_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STRICT" "SEED" "ENGINES;CONTRACTS")
  if(NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "gradgate_add_tests(${name}) needs a target that gradgate_add_cases made")
  endif()
  foreach(plugin IN LISTS arg_UNPARSED_ARGUMENTS)
    if(NOT TARGET ${plugin})
      message(FATAL_ERROR "gradgate_add_tests(${name}): '${plugin}' is not a target that gradgate_add_cases made")
    endif()
  endforeach()
  if(NOT TARGET Boost::unit_test_framework)
    set(Boost_USE_STATIC_LIBS OFF)
    find_package(Boost CONFIG REQUIRED COMPONENTS unit_test_framework)
  endif()

  foreach(list ENGINES CONTRACTS)
    list(TRANSFORM arg_${list} REPLACE "^.+$" "\"\\0\"")
    list(JOIN arg_${list} ", " ${list})
  endforeach()
  if(NOT arg_SEED)
    set(arg_SEED 0)
  endif()
  string(TOLOWER ${arg_STRICT} STRICT)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/main.cpp.in" "${stem}_main.cpp" @ONLY)
  add_executable(${name} "${stem}_main.cpp")
  # The program calls nothing in the plugins, which register their cases as they load.
  target_link_libraries(${name} PRIVATE -Wl,--push-state,--no-as-needed ${arg_UNPARSED_ARGUMENTS} -Wl,--pop-state
                                        gradgate::check Boost::unit_test_framework)

  # CTest asks the program for its tests each time that it runs, so the list is never stale.
  get_property(several_configurations GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  if(several_configurations)
    set(script "${stem}_tests$<CONFIG>.cmake")
    file(WRITE "${stem}_tests.cmake" "include(\"${stem}_tests\${CTEST_CONFIGURATION_TYPE}.cmake\")\n")
  else()
    set(script "${stem}_tests.cmake")
  endif()
  file(GENERATE OUTPUT "${script}" CONTENT
       "include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/discover.cmake]==])
gradgate_discover_tests(${name} [==[$<TARGET_FILE:${name}>]==])\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${stem}_tests.cmake")
endfunction()
