# Builds on its own against an installed gradgate: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(gradgate_cpp_example LANGUAGES CXX)

find_package(gradgate 0.1 REQUIRED)

gradgate_add_cases(layers cases.cpp)   # gradgate check build/liblayers.so
gradgate_add_cases(broken broken.cpp)  # gradgate check build/libbroken.so

enable_testing()
gradgate_add_tests(layer_tests layers CONTRACTS gradient tape clone serialize)  # ctest --test-dir build
