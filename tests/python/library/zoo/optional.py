import a_package_that_is_not_installed


class Optional(a_package_that_is_not_installed.Layer):
    pass
