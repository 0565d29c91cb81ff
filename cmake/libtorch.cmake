find_package(Torch REQUIRED)
if(Torch_VERSION VERSION_LESS 2.7)
  message(FATAL_ERROR "gradgate needs LibTorch 2.7 or later, but CMake found ${Torch_VERSION} in ${Torch_DIR}. "
                      "With -DGRADGATE_LIBTORCH=OFF it still checks Python layers, C plugins and shaders.")
endif()
# LibTorch is built by GCC, and Clang 18 changed how it names some function templates.
set_property(TARGET torch APPEND PROPERTY INTERFACE_COMPILE_OPTIONS
             $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-fclang-abi-compat=17>)

# <torch/torch.h> is parsed once, for every target that calls gradgate_precompiled_torch.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/torch_header.cpp CONTENT "")
add_library(gradgate_torch_header OBJECT ${PROJECT_BINARY_DIR}/torch_header.cpp)
target_link_libraries(gradgate_torch_header PRIVATE torch)
gradgate_precompile(gradgate_torch_header <torch/torch.h>)

# Code on top of LibTorch spends its time inside LibTorch, so optimising it would only slow the build.
function(gradgate_torch_flags target)
  target_compile_options(${target} PRIVATE -O0 $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>
                         "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()
gradgate_torch_flags(gradgate_torch_header)

function(gradgate_precompiled_torch target)
  target_link_libraries(${target} PRIVATE torch)
  set_target_properties(${target} PROPERTIES DEFINE_SYMBOL "")
  target_compile_options(${target} PRIVATE -fPIC)
  gradgate_torch_flags(${target})
  target_precompile_headers(${target} REUSE_FROM gradgate_torch_header)
endfunction()
