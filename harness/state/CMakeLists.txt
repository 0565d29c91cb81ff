gradgate_library(state PUBLIC gradgate_search)
