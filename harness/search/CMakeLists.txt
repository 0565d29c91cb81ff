gradgate_library(search HEADER subject PUBLIC gradgate_subject)
