find_package(Threads REQUIRED)
gradgate_library(os PUBLIC gradgate_core PRIVATE Threads::Threads)
