# Builds on its own: cmake -S . -B build -DCMAKE_PREFIX_PATH="GRADGATE_PREFIX;GGML_PREFIX". ./run does all of it.
cmake_minimum_required(VERSION 3.20)
project(gradgate_ggml_example LANGUAGES CXX)

# A plugin needs gradgate's headers and links nothing of it.
find_path(GRADGATE_INCLUDE gradgate/engine.h REQUIRED)
find_path(GGML_INCLUDE ggml.h REQUIRED)

add_library(graph STATIC graph.cpp)
set_target_properties(graph PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(graph PUBLIC cxx_std_20)
target_include_directories(graph SYSTEM PUBLIC ${GRADGATE_INCLUDE} ${GGML_INCLUDE})
foreach(part base cpu vulkan)
  find_library(GGML_${part} ggml-${part} REQUIRED)
  target_link_libraries(graph PUBLIC ${GGML_${part}})
endforeach()

add_library(ggml_cases MODULE cases.cpp)
add_library(ggml_planted MODULE EXCLUDE_FROM_ALL planted.cpp)
target_link_libraries(ggml_cases PRIVATE graph)
target_link_libraries(ggml_planted PRIVATE graph)

# The path of a reference is relative to its plugin.
configure_file(formulas.py formulas.py COPYONLY)
