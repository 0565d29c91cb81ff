"""The pytest plugin. It is apart from gradgate so that a run without `--gradgate` imports nothing more."""

from typing import Any

import pytest

_SUITE: "pytest.StashKey[Any]" = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("gradgate").addoption
    add(
        "--gradgate",
        action="store_true",
        help="check each call of gradcheck or check_grads with gradgate too",
    )
    add(
        "--gradgate-package",
        action="append",
        default=[],
        metavar="PKG",
        help="also check this package's modules and custom functions as the tests call them; repeatable",
    )
    add("--gradgate-contract", default="", metavar="A,B", help="check only these contracts")
    add("--gradgate-seed", type=int, default=0, metavar="N", help="the seed of the checks")
    add("--gradgate-baseline", metavar="FILE", help="fail only on what got worse since this JSON report")
    for kind in ("json", "junit", "html"):
        add(f"--gradgate-{kind}", metavar="FILE", help=f"write gradgate's {kind} report")


def _start(config: pytest.Config, options: Any) -> None:
    if _SUITE not in config.stash and any(v for k, v in vars(options).items() if k.startswith("gradgate")):
        from pytest_gradgate.suite import Suite

        config.stash[_SUITE] = Suite(config, options)
        config.pluginmanager.register(config.stash[_SUITE], "gradgate-suite")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before a conftest.py can take `gradcheck` from PyTorch."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start(config, config.option)
