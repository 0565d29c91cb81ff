# Runs inside CTest: adds one test for each test case that a Boost.Test program lists.
function(gradgate_discover_tests name program)
  execute_process(COMMAND "${program}" --list_content --report_sink=stdout
                  OUTPUT_VARIABLE listing ERROR_QUIET RESULT_VARIABLE status ENCODING UTF-8)
  if(NOT status EQUAL 0)
    # The program is missing or cannot set up. As a test, it fails and shows why.
    add_test("${name}" "${program}")
    return()
  endif()

  # Each line is a suite or a test, indented by four spaces a level, with a star if it is enabled.
  string(REGEX MATCHALL "[^\n]+" lines "${listing}")
  set(path "")
  foreach(line IN LISTS lines ITEMS "end*")
    if(NOT line MATCHES "^( *)([^ *]+)\\*")
      continue()
    endif()
    set(unit "${CMAKE_MATCH_2}")
    string(LENGTH "${CMAKE_MATCH_1}" indent)
    math(EXPR depth "${indent} / 4")
    list(LENGTH path previous_depth)
    if(depth LESS previous_depth)  # Nothing lies inside the previous line, so it is a test.
      list(JOIN path "/" test)
      add_test("${name}/${test}" "${program}" "--run_test=${test}")
      set_tests_properties("${name}/${test}" PROPERTIES SKIP_REGULAR_EXPRESSION "gradgate skipped this test" TIMEOUT 300)
    endif()
    list(SUBLIST path 0 ${depth} path)
    list(APPEND path "${unit}")
  endforeach()
endfunction()
