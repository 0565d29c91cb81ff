gradgate_library(runner SOURCES plan.cpp run.cpp workarounds.cpp PUBLIC gradgate_harness PRIVATE gradgate_contracts)
