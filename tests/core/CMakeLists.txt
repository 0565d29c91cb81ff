find_package(rapidcheck CONFIG REQUIRED)
gradgate_test(core LINK gradgate_harness rapidcheck)
set_property(TEST core APPEND PROPERTY ENVIRONMENT RC_PARAMS=seed=1)
target_compile_options(test_core PRIVATE -O0)
