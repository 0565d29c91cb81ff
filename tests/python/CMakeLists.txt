gradgate_pytest(python)
