gradgate_sources(sources EXCEPT check.cpp)
gradgate_library(runner SOURCES ${sources} PUBLIC gradgate_core PRIVATE gradgate_contracts)
# <gradgate/check.h>
gradgate_library(check SOURCES check.cpp PUBLIC gradgate_core PRIVATE gradgate_reports gradgate_runner)
