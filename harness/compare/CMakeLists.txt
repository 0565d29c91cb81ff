gradgate_library(compare PUBLIC gradgate_state)
