find_package(CLI11 CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

# All of the command but main, so that tests can call its parts.
gradgate_sources(sources EXCEPT main.cpp)
add_library(gradgate_command STATIC ${sources})
gradgate_expose_folder(gradgate_command)
target_link_libraries(gradgate_command PUBLIC gradgate_gate gradgate_worker PRIVATE CLI11::CLI11)
# As headers, because a compiled spdlog needs a newer C++ library than the wheel may ask for.
target_link_libraries(gradgate_command PRIVATE spdlog::spdlog_header_only)
target_compile_definitions(gradgate_command PRIVATE GRADGATE_VERSION="${PROJECT_VERSION}")
gradgate_precompiled(gradgate_command cold)

add_executable(gradgate_cli main.cpp)
set_target_properties(gradgate_cli PROPERTIES OUTPUT_NAME gradgate)
target_link_libraries(gradgate_cli PRIVATE gradgate_command)
add_dependencies(gradgate_cli gradgate_native_worker)
add_dependencies(gradgate_product gradgate_cli)
install(TARGETS gradgate_cli gradgate_native_worker RUNTIME DESTINATION bin)
install(FILES ${PROJECT_SOURCE_DIR}/reports/schemas/config.schema.json ${PROJECT_SOURCE_DIR}/reports/schemas/report.schema.json
        DESTINATION share/gradgate)
