gradgate_library(slopes HEADER subject PUBLIC gradgate_compare)
