gradgate_library(harness PUBLIC gradgate_core)
