# Builds on its own: cmake -S . -B build -DCMAKE_PREFIX_PATH="GRADGATE_PREFIX;DLIB_PREFIX". ./run does all of it.
cmake_minimum_required(VERSION 3.20)
project(gradgate_dlib_example LANGUAGES CXX)

# A plugin needs gradgate's headers and links nothing of it.
find_path(GRADGATE_INCLUDE gradgate/engine.h REQUIRED)
find_path(DLIB_INCLUDE dlib/dnn.h REQUIRED)
find_library(DLIB dlib REQUIRED)
find_library(CBLAS cblas REQUIRED)

add_library(dlib_cases MODULE cases.cpp)
target_compile_features(dlib_cases PRIVATE cxx_std_20)
target_include_directories(dlib_cases SYSTEM PRIVATE ${GRADGATE_INCLUDE} ${DLIB_INCLUDE})
target_link_libraries(dlib_cases PRIVATE ${DLIB} ${CBLAS})
