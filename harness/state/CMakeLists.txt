gradgate_library(state HEADER subject PUBLIC gradgate_search)
