find_package(dlpack CONFIG REQUIRED)
gradgate_library(subject PUBLIC gradgate_base dlpack::dlpack)
