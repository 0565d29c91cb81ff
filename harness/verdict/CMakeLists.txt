gradgate_library(verdict HEADER cold PUBLIC gradgate_subject)
