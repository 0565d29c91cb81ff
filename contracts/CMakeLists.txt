gradgate_library(
  contracts
  SOURCES allocation.cpp cache.cpp clone.cpp contract.cpp finite.cpp forward_mode.cpp gradient.cpp layouts.cpp
          memory.cpp parity.cpp pipeline.cpp purity.cpp registry.cpp residency.cpp second_order.cpp serialize.cpp
          slopes.cpp subgradient.cpp surface.cpp tape.cpp training.cpp views.cpp
  PUBLIC gradgate_harness)
