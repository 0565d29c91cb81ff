gradgate_library(worker SOURCES installation.cpp protocol.cpp serve.cpp
                 PUBLIC gradgate_os gradgate_runner PRIVATE gradgate_reports)

# Both workers load plugins and manifests: the Python one loads those whose reference is Python.
gradgate_library(loader SOURCES load.cpp sanitize.cpp PUBLIC gradgate_worker PRIVATE gradgate_reports ${CMAKE_DL_LIBS})
foreach(adapter c shader stamp)
  if(TARGET gradgate_${adapter})
    string(TOUPPER ${adapter} macro)
    target_link_libraries(gradgate_loader PRIVATE gradgate_${adapter})
    target_compile_definitions(gradgate_loader PRIVATE GRADGATE_HAS_${macro})
  endif()
endforeach()

add_executable(gradgate_native_worker main.cpp)
gradgate_precompiled_std(gradgate_native_worker)
set_target_properties(gradgate_native_worker PROPERTIES OUTPUT_NAME gradgate-worker)
target_link_libraries(gradgate_native_worker PRIVATE gradgate_loader)
if(TARGET gradgate_shader)
  target_link_libraries(gradgate_native_worker PRIVATE gradgate_shader)
  target_compile_definitions(gradgate_native_worker PRIVATE GRADGATE_HAS_SHADER)
endif()
