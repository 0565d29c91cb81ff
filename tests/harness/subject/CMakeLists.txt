find_package(rapidcheck CONFIG REQUIRED)
gradgate_test(subject LINK gradgate_compare rapidcheck)
set_property(TEST subject APPEND PROPERTY ENVIRONMENT RC_PARAMS=seed=1)
target_compile_options(test_subject PRIVATE -O0)
