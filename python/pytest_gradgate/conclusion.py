"""The hooks that gather what each process found, and turn it into reports, failures and the exit code."""

from __future__ import annotations

import copy
import json
import os
import signal
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from _pytest._code.code import ReprFileLocation, TerminalRepr
from _pytest.reports import TestReport
from gradgate import Checker
from gradgate._adapter.errors import CaseError
from gradgate._library.records import FAILED, Record, records_in
from gradgate._library.summary import Failure, Summary
from gradgate._library.verdicts import Judge, Run

_UNFINISHED = "The run is incomplete: pytest has not finished."
# These would take one of gradgate's failures for a test to count down to, or to run again.
_NOT_TOLD = ("terminalreporter", "terminalprogress", "session", "lfplugin", "stepwiseplugin")


class _Story(TerminalRepr):
    """pytest shows the first line in its short summary, and the whole among the failures."""

    def __init__(self, file: str, text: str) -> None:
        self.reprcrash = ReprFileLocation(file, 0, text.partition("\n")[0])
        self._text = text

    def toterminal(self, tw: Any) -> None:
        tw.line(self._text)


class Conclusion:
    """It replaces the reports at once, so that those of an earlier run never stand for this one."""

    def __init__(
        self, config: pytest.Config, options: Any, checker: Checker, packages: Sequence[str]
    ) -> None:
        self._config = config
        folder, baseline = config.invocation_params.dir, options.gradgate_baseline
        if options.gradgate_accept and not baseline:
            raise pytest.UsageError("--gradgate-accept needs --gradgate-baseline FILE, the file to write")
        if baseline and not options.gradgate_accept and not (folder / baseline).is_file():
            raise pytest.UsageError(f"--gradgate-baseline: {baseline!r} is not a file")
        replay = ["--gradgate", *(f"--gradgate-package={name}" for name in packages)]
        replay += [f"--gradgate-skip={glob}" for glob in options.gradgate_skip]
        replay += [f"--gradgate-contract={','.join(checker.contracts)}"] if checker.contracts else []
        replay += [f"--gradgate-seed={checker.seed}"] if checker.seed else []
        replay += [f"--gradgate-timeout={options.gradgate_timeout}"] if options.gradgate_timeout else []
        paths = {kind: getattr(options, f"gradgate_{kind}") for kind in ("json", "junit", "html")}
        self._judge = Judge(
            seed=checker.seed,
            baseline=folder / baseline if baseline else None,
            accepted=options.gradgate_accept,
            reports={kind: folder / path for kind, path in paths.items() if path},
            replay_flags=replay,
            argument=self._argument,
        )
        try:
            self._judge.judge(Run(incomplete=_UNFINISHED))
        except CaseError as error:
            raise pytest.UsageError(str(error)) from error
        self._files: set[str] = set()
        self._saved: set[str] = set()
        self._journals: tempfile.TemporaryDirectory[str] | None = None
        self._workers: dict[str, dict[str, Any]] = {}  # What those that finished have found.
        self._crashed: set[str] = set()
        self._interrupted = False
        self._section: tuple[bool, str] | None = None  # Whether it is red, and its text.
        self._interrupt_on_sigterm()

    def _argument(self, nodeid: str) -> str:
        file, separator, test = nodeid.partition("::")
        return (
            os.path.relpath(self._config.rootpath / file, self._config.invocation_params.dir)
            + separator
            + test
        )

    def _interrupt_on_sigterm(self) -> None:
        """That is how a CI job is cancelled."""
        own = os.getpid()

        def restore() -> None:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

        def interrupt(number: int, frame: object) -> None:
            restore()
            if os.getpid() == own:
                raise KeyboardInterrupt("SIGTERM")
            signal.raise_signal(number)  # A test has forked, and its child must end as it would have.

        if threading.current_thread() is threading.main_thread() and not signal.getsignal(signal.SIGTERM):
            signal.signal(signal.SIGTERM, interrupt)
            self._config.add_cleanup(restore)

    def save_so_far(self, records: list[Record]) -> None:
        """In case a layer crashes this process. The reports are written for each class that newly fails."""
        failed = [record for record in records if record.result["status"] in FAILED]
        titles = {record.cls or record.test.partition("[")[0] for record in failed}
        if self._judge.reports and titles - self._saved:
            self._saved |= titles
            with suppress(CaseError, OSError):  # The end of the run will say so.
                self._judge.judge(Run(failed, _UNFINISHED))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._files.add(self._argument(nodeid).partition("::")[0])

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Each of xdist's workers writes its results to a file as it goes, which outlasts a crash."""
        if self._journals is None:
            self._journals = tempfile.TemporaryDirectory(prefix="gradgate-")
            self._config.add_cleanup(self._journals.cleanup)
        node.workerinput["gradgate_journal"] = os.path.join(self._journals.name, node.gateway.id)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if found := getattr(node, "workeroutput", {}).get("gradgate"):
            self._workers[node.gateway.id] = json.loads(found)
        else:
            self._crashed.add(node.gateway.id)

    def _why_incomplete(self, session: pytest.Session) -> str:
        ended = (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if self._crashed:
            return f"The run is incomplete: xdist's worker {', '.join(sorted(self._crashed))} crashed."
        if session.shouldfail or session.shouldstop or self._interrupted or session.exitstatus not in ended:
            return "The run is incomplete: pytest stopped before the end of the tests."
        return ""

    def _gather(self, session: pytest.Session, processes: list[dict[str, Any]]) -> Run:
        run = Run(incomplete=self._why_incomplete(session))
        for found in processes:
            run.records += records_in(found["journal"])
            run.left_out.update(found["left_out"])
            run.versions |= found["versions"]
            run.classes.update(name for names in found["classes"].values() for name in names or ())
        for file in Path(self._journals.name).iterdir() if self._journals else ():
            if file.name not in self._workers:
                records = records_in(file.read_text())
                run.records += [
                    each for each in records if file.name in self._crashed or not each.provisional
                ]
        narrowed = any(
            self._config.getoption(name, None) for name in ("keyword", "markexpr", "deselect", "lf")
        )
        if not (narrowed or run.incomplete or any("::" in argument for argument in self._config.args)):
            run.whole_files = sorted(self._files)
        return run

    def conclude(self, session: pytest.Session, own: dict[str, Any]) -> None:
        processes = [own, *self._workers.values()]
        run = self._gather(session, processes)
        lists = [found["classes"] for found in processes if found["classes"]]
        lost = [name for name in (lists[0] if lists else ()) if all(each[name] is None for each in lists)]
        if lost and not run.incomplete:
            run.incomplete = f"--gradgate-package: no module is named {', '.join(map(repr, lost))}"
            session.exitstatus = pytest.ExitCode.USAGE_ERROR
        try:
            judgement = self._judge.judge(run)
        except CaseError as error:
            self._section, session.exitstatus = (True, str(error)), pytest.ExitCode.USAGE_ERROR
            return
        summary = Summary(run, judgement)
        self._section = (judgement.code != 0, summary.text(self._config.option.verbose > 0))
        for failure in summary.failures():
            self._report(failure)
        if session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = judgement.code

    def _report(self, failure: Failure) -> None:
        """As a failed test of its own, so that the results of the suite's tests stay as they are."""
        plugins = self._config.pluginmanager
        name, file = f"gradgate[{failure.title}]", failure.test.partition("::")[0] or "gradgate"
        left_out = [plugins.get_plugin(each) for each in _NOT_TOLD if plugins.has_plugin(each)]
        tell = plugins.subset_hook_caller("pytest_runtest_logreport", left_out)
        place = (file, None, name)
        failed = TestReport(f"{file}::{name}", place, {}, "failed", _Story(file, failure.text), "call")
        tell(report=failed)
        tell(report=TestReport(failed.nodeid, place, {}, "passed", None, "teardown"))
        if terminal := plugins.get_plugin("terminalreporter"):
            shown = copy.copy(failed)
            shown.nodeid = failure.test or failed.nodeid  # One that can be run.
            terminal._add_stats("failed", [shown])

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._section:
            red, text = self._section
            terminalreporter.section("gradgate: failed" if red else "gradgate", red=red)
            terminalreporter.write_line(text)
