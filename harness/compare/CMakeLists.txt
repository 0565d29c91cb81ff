gradgate_library(compare HEADER subject PUBLIC gradgate_state)
