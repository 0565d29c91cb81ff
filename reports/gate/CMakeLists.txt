gradgate_library(gate HEADER cold PUBLIC gradgate_reports PRIVATE gradgate_os)
