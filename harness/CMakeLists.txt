find_package(dlpack CONFIG REQUIRED)
gradgate_library(
  harness
  SOURCES blame.cpp case.cpp claims.cpp diagnose.cpp dlpack.cpp extent.cpp gauge.cpp jitter.cpp ladder.cpp
          locate.cpp magnitude.cpp noise.cpp observation.cpp phrase.cpp probe.cpp result.cpp rig.cpp slot.cpp staleness.cpp survey.cpp
          trial.cpp twin.cpp uncertainty.cpp verdict.cpp
  PUBLIC dlpack::dlpack)
