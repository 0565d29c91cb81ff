gradgate_library(contracts_state HEADER cold PUBLIC gradgate_contracts_support)
# These loop over every weight.
set_source_files_properties(fingerprint/sketch.cpp fingerprint/values.cpp surface/views.cpp
                            PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -O2)
