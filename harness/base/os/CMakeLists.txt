find_package(Threads REQUIRED)
gradgate_library(os PUBLIC gradgate_base PRIVATE Threads::Threads)
