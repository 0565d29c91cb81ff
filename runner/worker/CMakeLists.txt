gradgate_library(worker SOURCES installation.cpp protocol.cpp serve.cpp
                 PUBLIC gradgate_os gradgate_runner PRIVATE gradgate_reports)

add_executable(gradgate_native_worker load.cpp main.cpp sanitize.cpp)
gradgate_precompiled_std(gradgate_native_worker)
set_target_properties(gradgate_native_worker PROPERTIES OUTPUT_NAME gradgate-worker)
target_link_libraries(gradgate_native_worker PRIVATE gradgate_worker gradgate_reports ${CMAKE_DL_LIBS})
foreach(adapter c shader stamp)
  if(TARGET gradgate_${adapter})
    string(TOUPPER ${adapter} macro)
    target_link_libraries(gradgate_native_worker PRIVATE gradgate_${adapter})
    target_compile_definitions(gradgate_native_worker PRIVATE GRADGATE_HAS_${macro})
  endif()
endforeach()
