gradgate_pytest(wheel)
