gradgate_test(harness LINK gradgate_explain)
target_compile_options(test_harness PRIVATE -O0)
