gradgate_test(libtorch SOURCES subject.cpp abilities.cpp devices.cpp interception.cpp parts.cpp stages.cpp surface.cpp LINK gradgate_libtorch gradgate_runner)
gradgate_precompiled_torch(test_libtorch)
