gradgate_library(worker HEADER cold SOURCES installation.cpp protocol.cpp serve.cpp
                 PUBLIC gradgate_os gradgate_runner PRIVATE gradgate_reports)

# Both workers load plugins and manifests: the Python one loads those whose reference is Python.
gradgate_library(loader HEADER cold SOURCES load.cpp sanitize.cpp PUBLIC gradgate_worker PRIVATE gradgate_reports ${CMAKE_DL_LIBS})

add_executable(gradgate_native_worker main.cpp)
gradgate_precompiled(gradgate_native_worker cold)
set_target_properties(gradgate_native_worker PROPERTIES OUTPUT_NAME gradgate-worker)
target_link_libraries(gradgate_native_worker PRIVATE gradgate_loader)
