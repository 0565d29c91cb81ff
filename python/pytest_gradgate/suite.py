"""The hooks of a run with `--gradgate`. Records travel on the tests' reports, so xdist carries them."""

import os
from collections.abc import Generator
from typing import Any

import pytest
from gradgate import Checker, _core
from gradgate._case.layer import names_in
from gradgate._library.observing import Observer
from gradgate._library.verdicts import Judgement, Verdicts


class Suite:
    def __init__(self, config: pytest.Config, options: Any) -> None:
        packages = [name for given in options.gradgate_package for name in names_in(given)]
        contracts = names_in(options.gradgate_contract or ())
        if unknown := set(contracts) - set(known := _core.contract_names()):
            raise pytest.UsageError(
                f"gradgate has no contract {min(unknown)!r}; choose from {', '.join(known)}"
            )
        try:
            checker = Checker(contracts=contracts, seed=options.gradgate_seed)
        except ValueError as error:
            raise pytest.UsageError(f"--gradgate-seed: {error}") from error
        replay = ["--gradgate", *(f"--gradgate-package={name}" for name in packages)]
        replay += [f"--gradgate-contract={','.join(contracts)}"] if contracts else []
        replay += [f"--gradgate-seed={checker.seed}"] if checker.seed else []
        folder = config.invocation_params.dir
        baseline = options.gradgate_baseline
        if baseline and not (folder / baseline).is_file():
            raise pytest.UsageError(f"--gradgate-baseline: {baseline!r} is not a file")
        paths = {kind: getattr(options, f"gradgate_{kind}") for kind in ("baseline", "json", "junit", "html")}
        self._flags = [f"--{kind}={folder / path}" for kind, path in paths.items() if path]
        self._config, self._seed = config, checker.seed
        self._verdicts = Verdicts(packages, replay)
        self._files: set[str] = set()
        self._judgement: Judgement | None = None
        self._observer = Observer(packages, checker)
        config.add_cleanup(self._observer.close)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._observer.test = nodeid

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        if records := self._observer.collect():
            outcome.get_result().gradgate = records

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        file, separator, test = report.nodeid.partition("::")
        file = os.path.relpath(self._config.rootpath / file, self._config.invocation_params.dir)
        self._files.add(file)
        if not hasattr(self._config, "workerinput"):
            for record in getattr(report, "gradgate", ()):
                self._verdicts.add(record, report.failed, file + separator + test)

    def _ran_whole_files(self, session: pytest.Session) -> bool:
        narrowed = any(
            self._config.getoption(name, None) for name in ("keyword", "markexpr", "deselect", "lf")
        )
        stopped = session.shouldfail or session.shouldstop
        return not (narrowed or stopped or any("::" in argument for argument in self._config.args))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if hasattr(self._config, "workerinput") or self._config.option.collectonly or not finished:
            return
        whole_files = sorted(self._files) if self._ran_whole_files(session) else []
        self._judgement = self._verdicts.judge(whole_files, self._seed, self._flags)
        if self._judgement.code == 1:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self._judgement.code not in (0, 3):
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._judgement:
            failed = self._judgement.code not in (0, 3)
            terminalreporter.section("gradgate: failed" if failed else "gradgate", red=failed)
            terminalreporter.write_line(self._judgement.text)
