gradgate_pytest(python)
set_tests_properties(python PROPERTIES COST 1000)  # The longest, so it starts first.
