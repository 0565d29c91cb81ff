"""Joins the records of a test suite into one report, and has the command judge and write it."""

import json
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from gradgate import _core
from gradgate.__main__ import command_path
from gradgate._adapter.errors import CaseError
from gradgate._library.records import GRAVEST_FIRST, Record, result_of
from gradgate._library.text import printable

RUN = "pytest"  # The case whose error makes the JUnit file and the page of an incomplete run red.


@dataclass
class Run:
    """What the processes of one run have found."""

    records: list[Record] = field(default_factory=list)
    incomplete: str = ""  # Why, if it is.
    whole_files: list[str] = field(default_factory=list)  # A baseline's cases of these are missed if absent.
    left_out: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)  # Those that the packages define.
    versions: dict[str, str] = field(default_factory=dict)

    def gravest(self) -> dict[tuple[str, str], Record]:
        """For each case and contract. Calls that differ only in what no name shows are one case."""

        def rank(record: Record) -> tuple[Any, ...]:
            result = record.result
            warnings = sum(finding["severity"] == "warning" for finding in result["findings"])
            return GRAVEST_FIRST.index(result["status"]), -warnings, record.test

        ranked = sorted(self.records, key=rank, reverse=True)
        return {(record.result["case"], record.result["contract"]): record for record in ranked}

    def unreached(self) -> list[str]:
        return sorted(self.classes - {record.cls for record in self.records})


class Judgement(NamedTuple):
    code: int  # The command's exit code.
    report: dict[str, Any]
    accepted: str  # What the command says that it wrote to the baseline.


@dataclass
class Judge:
    seed: int
    baseline: Path | None
    accepted: Sequence[str]
    reports: dict[str, Path]  # By format.
    replay_flags: Sequence[str]
    argument: Callable[[str], str]  # From a test's id to the word that names it to pytest.

    def judge(self, run: Run) -> Judgement:
        """Also accepts, and writes the reports. Raises CaseError if the command refuses to."""
        accepts = bool(self.accepted and run.records and not run.incomplete)
        exists = self.baseline and self.baseline.exists()
        flags = [f"--baseline={self.baseline}"] if accepts or exists else []
        writing = [f"--{kind}={path}" for kind, path in self.reports.items()]
        writing += [f"--accept={glob}" for glob in self.accepted if accepts]
        with tempfile.TemporaryDirectory(prefix="gradgate-") as folder:
            given, judged = Path(folder, "given.json"), Path(folder, "judged.json")
            given.write_text(json.dumps(self._report(run)))
            printed = _merge([str(given), *flags, *writing]).stdout if writing else ""
            code = _merge([str(given), *flags, f"--json={judged}"]).returncode
            report = json.loads(judged.read_bytes())
        # The command merges only complete reports.
        if run.incomplete and (path := self.reports.get("json")) and path.is_file():
            path.write_text(json.dumps(report | {"complete": False}, indent=1) + "\n")
        return Judgement(code, report, printed.partition("\n\n")[0] if accepts else "")

    def _report(self, run: Run) -> dict[str, Any]:
        records = run.gravest().values()
        results = [record.result | {"replay": self._replay(record)} for record in records]
        cases = {record.result["case"]: self._case(record) for record in _by_test(records)}
        if run.incomplete:
            results.append(result_of(RUN, _core.contract_names()[0], self.seed, error=run.incomplete))
        report: dict[str, Any] = json.loads(_core.to_json([], self.seed, False, True))
        report["results"], report["cases"], report["versions"] = results, list(cases.values()), run.versions
        report["summary"] |= Counter(result["status"] for result in results)
        selection = {"targets": run.whole_files, "skip_tags": sorted(run.left_out)}
        report["selection"] = report.get("selection", {}) | selection
        if run.classes:
            report["coverage"] = {
                "classes": len(run.classes),
                "uncovered": run.unreached(),
                "required": False,
            }
        return report

    def _case(self, record: Record) -> dict[str, Any]:
        """Its class is its tag, so that a class that is left out lies outside the selection."""
        file = self.argument(record.test).partition("::")[0]
        return {"name": record.result["case"], "target": file, "tags": [record.cls] if record.cls else []}

    def _replay(self, record: Record) -> str:
        return shlex.join(["pytest", printable(self.argument(record.test)), *self.replay_flags])


def _by_test(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=lambda record: record.test, reverse=True)


def _merge(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    command = [command_path(), "merge", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode not in (0, 1, 3):
        raise CaseError(done.stderr.strip() or f"gradgate merge exited with {done.returncode}")
    return done
