gradgate_sources(sources EXCEPT check.cpp)
gradgate_library(runner HEADER cold SOURCES ${sources} PUBLIC gradgate_search gradgate_verdict
  PRIVATE gradgate_contracts_agreement gradgate_contracts_gradients gradgate_contracts_intent
          gradgate_contracts_resources gradgate_contracts_state gradgate_contracts_trajectory)
# <gradgate/check.h>
gradgate_library(check HEADER cold SOURCES check.cpp PUBLIC gradgate_subject PRIVATE gradgate_reports gradgate_runner)
