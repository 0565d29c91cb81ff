gradgate_test(libtorch
  SOURCES subject.cpp abilities.cpp devices.cpp effects.cpp interception.cpp parts.cpp stages.cpp surface.cpp
          throws.cpp
  LINK gradgate_libtorch gradgate_runner gradgate_reports)
set_source_files_properties(effects.cpp PROPERTIES COMPILE_OPTIONS -g1)  # Its findings name source lines.
gradgate_precompiled_torch(test_libtorch)
