add_library(scripted MODULE plugins/scale.cpp plugins/scripted.cpp)
target_link_libraries(scripted PRIVATE gradgate_harness)
set_target_properties(scripted PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

gradgate_test(cli_readers SOURCES readers_test.cpp LINK gradgate_command gradgate_report_samples)
gradgate_pytest(cli)
