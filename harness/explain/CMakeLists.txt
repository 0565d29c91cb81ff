gradgate_library(explain HEADER subject PUBLIC gradgate_slopes)
