add_library(scripted MODULE plugins/scale.cpp plugins/scripted.cpp)
target_link_libraries(scripted PRIVATE gradgate_subject)
set_target_properties(scripted PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

if(TARGET gradgate_volk)
  add_library(mock_driver MODULE plugins/mock_driver.c)
  target_include_directories(mock_driver SYSTEM PRIVATE $<TARGET_PROPERTY:gradgate_volk,INTERFACE_INCLUDE_DIRECTORIES>)
  set_target_properties(mock_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()

gradgate_test(cli_readers SOURCES gate_test.cpp machine_test.cpp readers_test.cpp LINK gradgate_command gradgate_report_samples)
gradgate_pytest(cli)
