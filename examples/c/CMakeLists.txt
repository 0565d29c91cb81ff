# Builds on its own against an installed gradgate: cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(gradgate_c_example LANGUAGES C)

# A plugin needs gradgate's header and links nothing of it.
find_path(GRADGATE_C_INCLUDE gradgate/c.h REQUIRED)

function(add_network name)
  add_library(${name} MODULE network.c plugin.c)
  target_include_directories(${name} PRIVATE ${GRADGATE_C_INCLUDE})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE m)
endfunction()

function(add_adamw name)
  add_library(${name} MODULE adamw.c)
  target_include_directories(${name} PRIVATE ${GRADGATE_C_INCLUDE})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE m)
endfunction()

# The path of a reference is relative to its plugin.
configure_file(adamw.py adamw.py COPYONLY)
add_adamw(adamw)
add_adamw(adamw_broken BROKEN_DECAY)

add_network(network)
add_network(network_broken_backward BROKEN_BACKWARD)
add_network(network_broken_cache BROKEN_CACHE)
