gradgate_test(harness LINK gradgate_harness)
target_compile_options(test_harness PRIVATE -O0)
