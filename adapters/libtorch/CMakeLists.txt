set(generated ${PROJECT_BINARY_DIR}/generated)
configure_file(version.h.in ${generated}/gradgate/version.h @ONLY)

# The worker asks this about a plugin before anything loads LibTorch, so it takes only LibTorch's headers.
gradgate_library(stamp SOURCES stamp.cpp)
target_include_directories(gradgate_stamp PUBLIC $<BUILD_INTERFACE:${generated}>)
target_include_directories(gradgate_stamp SYSTEM PRIVATE $<TARGET_PROPERTY:torch,INTERFACE_INCLUDE_DIRECTORIES>)

# Users' production code may link this one, so it needs nothing but LibTorch.
set(surface_sources surface/lazy.cpp surface/registered.cpp surface/walk.cpp)
gradgate_library(surface ON_TORCH SOURCES ${surface_sources} PUBLIC torch)

# These run once for every operator of every forward, so unlike the rest they are worth optimising. They are
# linked first, so that their copies of inline functions win over unoptimised ones.
set(hot_sources dispatch/interception.cpp dispatch/strays.cpp)
set_source_files_properties(${hot_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O2)

gradgate_sources(sources EXCEPT ${hot_sources} ${surface_sources} stamp.cpp)
gradgate_library(libtorch ON_TORCH SOURCES ${hot_sources} ${sources}
  PUBLIC gradgate_aten gradgate_subject gradgate_stamp gradgate_surface
  PRIVATE gradgate_engines gradgate_os ${CMAKE_DL_LIBS})
add_dependencies(gradgate_libtorch gradgate_bridge)  # Loaded when one of its engines is asked for.

include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
