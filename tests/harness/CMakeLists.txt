find_package(rapidcheck CONFIG REQUIRED)
gradgate_test(harness SOURCES numbers.cpp rules.cpp LINK gradgate_harness rapidcheck)
set_property(TEST harness APPEND PROPERTY ENVIRONMENT RC_PARAMS=seed=1)
target_compile_options(test_harness PRIVATE -O0)
