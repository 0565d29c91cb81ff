"""The pytest plugin. It is apart from gradgate so that a run without `--gradgate` imports nothing more.

Every run of pytest imports this file, so it uses nothing that an old pytest lacks.
"""

from __future__ import annotations

from typing import Any

import pytest

_SUITE = "gradgate-suite"
_OLDEST_PYTEST = (6, 2)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gradgate").addoption

    def add_list(flag: str, metavar: str, text: str) -> None:
        add(flag, action="append", default=[], metavar=metavar, help=f"{text}; repeatable")

    add(
        "--gradgate",
        action="store_true",
        help="check each call of gradcheck or check_grads with gradgate too",
    )
    add_list(
        "--gradgate-package", "PKG", "also check this package's modules and functions as tests call them"
    )
    add_list("--gradgate-skip", "GLOB", "leave out the classes whose name matches")
    add("--gradgate-contract", default="", metavar="A,B", help="check only these contracts")
    add("--gradgate-seed", type=int, default=0, metavar="N", help="the seed of the checks")
    add("--gradgate-timeout", metavar="SECONDS", help="the limit for one result (default 300)")
    add("--gradgate-baseline", metavar="FILE", help="fail only on what got worse since this JSON report")
    add_list("--gradgate-accept", "GLOB", "write the results of the matching cases to the baseline")
    for kind in ("json", "junit", "html"):
        add(f"--gradgate-{kind}", metavar="FILE", help=f"write gradgate's {kind} report")


def _start(config: pytest.Config, options: Any) -> None:
    asked = any(value for name, value in vars(options).items() if name.startswith("gradgate"))
    if not asked or config.pluginmanager.has_plugin(_SUITE):
        return
    if tuple(int(part) for part in pytest.__version__.split(".")[:2]) < _OLDEST_PYTEST:
        raise pytest.UsageError(
            f"gradgate's plugin needs pytest 6.2 or newer, and this is {pytest.__version__}"
        )
    from pytest_gradgate.suite import Suite

    config.pluginmanager.register(Suite(config, options), _SUITE)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before a conftest.py can take `gradcheck` from PyTorch."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start(config, config.option)
