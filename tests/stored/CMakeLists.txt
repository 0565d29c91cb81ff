gradgate_pytest(stored)
