gradgate_test(runner  LINK gradgate_runner)
target_compile_options(test_runner PRIVATE -O0)
