gradgate_library(gate PUBLIC gradgate_reports PRIVATE gradgate_os)
