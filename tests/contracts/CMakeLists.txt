gradgate_pytest(contracts)
