gradgate_library(state PUBLIC gradgate_subject)
