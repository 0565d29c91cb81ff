gradgate_test(c_adapter SOURCES cases_test.cpp device_test.cpp engines_test.cpp subject_test.cpp LINK gradgate_c ${CMAKE_DL_LIBS})
gradgate_pytest(c_example)

# The tests above build these for themselves. This gives the linter their flags.
add_library(c_example_objects OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/c/network.c
                                                      ${PROJECT_SOURCE_DIR}/examples/c/plugin.c ${PROJECT_SOURCE_DIR}/examples/c/adamw.c
                                                      optimizers.c overruns.c tail.c)
target_link_libraries(c_example_objects PRIVATE gradgate_c_interface)

# The headers of ggml and dlib are where the examples' own scripts install them.
set(examples ${PROJECT_SOURCE_DIR}/examples)
add_library(engine_example_objects OBJECT EXCLUDE_FROM_ALL ${examples}/dlib/cases.cpp ${examples}/ggml/cases.cpp
            ${examples}/ggml/graph.cpp ${examples}/ggml/planted.cpp inputs/forward_only.c inputs/load_keeps_pack.c
            inputs/wrong_forward.c)
target_link_libraries(engine_example_objects PRIVATE gradgate_c_interface)
target_compile_options(engine_example_objects PRIVATE "$<$<COMPILE_LANGUAGE:C>:-DENGINE=NULL;-Wno-unused-parameter>")
target_include_directories(engine_example_objects SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/examples/dlib/packages/include
                                                                 ${PROJECT_BINARY_DIR}/examples/ggml/packages/include)

function(engine_plugin name source)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE gradgate_c_interface)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()
engine_plugin(toy_engine toy_engine.cpp)
engine_plugin(toy_optimizers toy_optimizers.cpp)
if(GRADGATE_LIBTORCH)
  engine_plugin(toy_beside_libtorch toy_beside_libtorch.cpp)
  gradgate_precompiled_torch(toy_beside_libtorch)
  engine_plugin(softcap inputs/softcap.cpp)
  gradgate_precompiled_torch(softcap)
  target_link_libraries(softcap PRIVATE gradgate_libtorch)
endif()
