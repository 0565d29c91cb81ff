find_package(dlpack CONFIG REQUIRED)
gradgate_library(subject HEADER subject PUBLIC gradgate_base dlpack::dlpack)
