find_package(dlpack CONFIG REQUIRED)
gradgate_library(core PUBLIC dlpack::dlpack)
