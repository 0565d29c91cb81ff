# Included by the preset `sanitize`, which needs Clang.

# The runtime is shared, so that an interpreter that was built without it can load it first.
function(gradgate_compiler_file variable name)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${name} OUTPUT_VARIABLE path
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} ${path} PARENT_SCOPE)
endfunction()
gradgate_compiler_file(asan_runtime libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
gradgate_compiler_file(cxx_runtime libstdc++.so)
cmake_path(GET asan_runtime PARENT_PATH asan_folder)
add_link_options(-shared-libasan LINKER:-rpath,${asan_folder})

# The runtime must find the C++ library at start-up to follow exceptions. Python never frees its own memory.
set(GRADGATE_PYTEST_ENVIRONMENT LD_PRELOAD=set:${asan_runtime}:${cxx_runtime} LSAN_OPTIONS=set:detect_leaks=0)
