gradgate_library(
  contracts
  SOURCES allocation.cpp contract.cpp finite.cpp memory.cpp purity.cpp residency.cpp
  PUBLIC gradgate_harness)
