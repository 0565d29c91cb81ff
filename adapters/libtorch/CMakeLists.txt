set(generated ${PROJECT_BINARY_DIR}/generated)
configure_file(version.h.in ${generated}/gradgate/version.h @ONLY)

# The worker asks this about a plugin before anything loads LibTorch, so it takes only LibTorch's headers.
gradgate_library(stamp SOURCES stamp.cpp)
target_include_directories(gradgate_stamp PUBLIC $<BUILD_INTERFACE:${generated}>)
target_include_directories(gradgate_stamp SYSTEM PRIVATE $<TARGET_PROPERTY:torch,INTERFACE_INCLUDE_DIRECTORIES>)

# Users' production code may link this one, so it needs nothing but LibTorch.
gradgate_library(surface SOURCES surface/lazy.cpp surface/registry.cpp surface/walk.cpp PUBLIC torch)
gradgate_precompiled_torch(gradgate_surface)

# These run once for every operator of every forward, so unlike the rest they are worth optimising. They are
# linked first, and symbolically, so that their copies of inline functions win over unoptimised ones.
set(hot_sources interception.cpp strays.cpp)
set_source_files_properties(${hot_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O2)

gradgate_library(libtorch
  SOURCES ${hot_sources} cases.cpp draws.cpp elements.cpp errors.cpp framework.cpp generators.cpp operator_call.cpp
          slot_table.cpp subject.cpp
          abilities/audit.cpp abilities/capturing.cpp abilities/copies.cpp abilities/derivatives.cpp
          abilities/hidden_state.cpp abilities/metering.cpp abilities/stages.cpp abilities/surface.cpp
          abilities/tapping.cpp
  PUBLIC gradgate_harness gradgate_stamp gradgate_surface
  PRIVATE gradgate_bridge)
gradgate_precompiled_torch(gradgate_libtorch)
target_link_options(gradgate_libtorch PRIVATE LINKER:-Bsymbolic-functions)

gradgate_library(check SOURCES check/check.cpp PUBLIC gradgate_harness PRIVATE gradgate_reports gradgate_runner)

include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
