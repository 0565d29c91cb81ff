find_package(dlpack CONFIG REQUIRED)
gradgate_library(harness SOURCES case.cpp dlpack.cpp result.cpp slot.cpp PUBLIC dlpack::dlpack)
