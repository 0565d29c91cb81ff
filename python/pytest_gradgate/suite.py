"""The hooks of a run with `--gradgate` that watch the tests, in whichever process runs them."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Generator
from contextlib import suppress
from functools import partial
from typing import Any

import pytest
from gradgate import Checker, _core
from gradgate._adapter.errors import CaseError
from gradgate._case.framework import framework
from gradgate._case.layer import names_in
from gradgate._library.classes import layer_names, modules_of
from gradgate._library.observing import Observer
from gradgate._library.records import FAILED, Record

from pytest_gradgate.conclusion import Conclusion

Wrapper = Generator[None, Any, None]


def _checker(options: Any) -> Checker:
    contracts = names_in(options.gradgate_contract or ())
    if unknown := set(contracts) - set(known := _core.contract_names()):
        raise pytest.UsageError(f"gradgate has no contract {min(unknown)!r}; choose from {', '.join(known)}")
    try:
        return Checker(contracts=contracts, seed=options.gradgate_seed)
    except ValueError as error:
        raise pytest.UsageError(f"--gradgate-seed: {error}") from error


def _seconds(given: str | None) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(given or 300)) < math.inf:
            return seconds
    raise pytest.UsageError(f"--gradgate-timeout: expected a number of seconds above 0, not {given!r}")


class Suite:
    def __init__(self, config: pytest.Config, options: Any) -> None:
        self._config, self._options = config, options
        self._packages = [name for given in options.gradgate_package for name in names_in(given)]
        skipped = [glob for given in options.gradgate_skip for glob in names_in(given)]
        self._checker, seconds = _checker(options), _seconds(options.gradgate_timeout)
        self._records: dict[tuple[int, str], Record] = {}
        self._journal: int | None = None
        self._conclusion: Conclusion | None = None
        self._observer = Observer(
            self._checker, self._keep, packages=self._packages, skipped=skipped, seconds=seconds
        )
        config.add_cleanup(self._observer.close)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        self._observer.stderr = os.dup(2)  # While the tests run, pytest captures it.
        self._config.add_cleanup(partial(os.close, self._observer.stderr))
        if given := getattr(self._config, "workerinput", None):
            with suppress(FileNotFoundError):  # On another machine, results travel only at the end.
                self._journal = os.open(given["gradgate_journal"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
                self._config.add_cleanup(partial(os.close, self._journal))
        elif not self._config.option.collectonly:
            self._conclusion = Conclusion(self._config, self._options, self._checker, self._packages)
            self._config.pluginmanager.register(self._conclusion, "gradgate-conclusion")

    def _keep(self, record: Record) -> None:
        self._records[record.key] = record
        if self._journal is not None:
            os.write(self._journal, record.to_line().encode())
        if self._conclusion and not record.provisional and record.result["status"] in FAILED:
            self._conclusion.save_so_far(self._finished())

    def _finished(self) -> list[Record]:
        return [record for record in self._records.values() if not record.provisional]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        self._observer.test = self._observer.origin = collector.nodeid
        yield
        if not self._config.option.collectonly:
            self._observer.check_calls()
            self._observer.settle(passed=True, expected_to_fail=False)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._observer.test = self._observer.origin = nodeid

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        """A shared fixture is set up by whichever test comes first, so its checks are named after itself."""
        before = self._observer.origin
        if fixturedef.scope != "function":
            scope = (
                "" if fixturedef.scope in ("session", "package") else self._observer.test.partition("::")[0]
            )
            self._observer.origin = f"{scope or fixturedef.baseid}::{fixturedef.argname}"
        yield
        self._observer.origin = before

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Wrapper:
        report = (yield).get_result()
        self._observer.settle(passed=report.passed, expected_to_fail=hasattr(report, "wasxfail"))
        self._observer.check_calls()

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """Before pytest writes its JUnit file."""
        found: dict[str, Any] = {
            "journal": "".join(record.to_line() for record in self._finished()),
            "left_out": sorted(self._observer.left_out),
            "versions": {"gradgate": _core.version} | (framework().versions if self._records else {}),
            "classes": {},
        }
        # xdist's controller has collected nothing, so it may not find the packages.
        if not self._config.option.collectonly and not self._config.pluginmanager.has_plugin("dsession"):
            for package in self._packages:
                try:
                    found["classes"][package] = layer_names(modules_of(package))
                except CaseError:
                    found["classes"][package] = None
        if self._conclusion:
            self._conclusion.conclude(session, found)
        elif hasattr(self._config, "workeroutput"):
            self._config.workeroutput["gradgate"] = json.dumps(found)
