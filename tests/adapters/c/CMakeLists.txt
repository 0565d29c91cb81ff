gradgate_test(c_adapter SOURCES cases_test.cpp subject_test.cpp LINK gradgate_c ${CMAKE_DL_LIBS})
gradgate_pytest(c_example)
