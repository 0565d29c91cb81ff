gradgate_library(base)
add_subdirectory(json)
add_subdirectory(os)
