gradgate_test(runner SOURCES verdicts.cpp LINK gradgate_runner)
target_compile_options(test_runner PRIVATE -O0)
