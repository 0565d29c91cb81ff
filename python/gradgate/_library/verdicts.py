"""Joins the records of a test suite into one report, and has the command judge it."""

import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gradgate import _core
from gradgate._adapter.errors import CaseError
from gradgate._library.classes import layer_names, modules_of
from gradgate._library.observing import Record
from gradgate._library.text import printable

_FAILED = ("fail", "error")


class Judgement(NamedTuple):
    code: int  # The command's exit code.
    text: str


def _failed(record: Record) -> list[str]:
    return [result["contract"] for result in record["results"] if result["status"] in _FAILED]


class Verdicts:
    def __init__(self, packages: Sequence[str], replay_flags: Sequence[str]) -> None:
        self._packages, self._replay_flags = packages, replay_flags
        self._records: dict[str, Record] = {}

    def add(self, record: Record, test_failed: bool, argument: str) -> None:
        """`argument` names the test to pytest. Of two workers' records of one case, the worse is kept."""
        for result in record["results"]:
            result["replay"] = shlex.join(["pytest", printable(argument), *self._replay_flags])
            if record.get("refused") and not test_failed and result["status"] in _FAILED:
                result |= {"status": "known_failure", "reason": "the test expects its own check to fail too"}
        for name in {result["case"] for result in record["results"]}:
            earlier = self._records.setdefault(name, record)
            self._records[name] = min(earlier, record, key=lambda each: (-len(_failed(each)), each["test"]))
        record["file"] = argument.partition("::")[0]

    def _report(self, whole_files: Sequence[str], seed: int) -> dict[str, Any]:
        records = self._records.values()
        report: dict[str, Any] = json.loads(_core.to_json([], seed, False, True))
        report["results"] = [result for record in records for result in record["results"]]
        report["summary"] |= Counter(result["status"] for result in report["results"])
        report["cases"] = [{"name": n, "target": r["file"], "tags": []} for n, r in self._records.items()]
        report["versions"] = {name: text for record in records for name, text in record["versions"].items()}
        report["selection"] = report.get("selection", {}) | {"targets": list(whole_files)}
        return report

    def judge(self, whole_files: Sequence[str], seed: int, flags: Sequence[str]) -> Judgement:
        """A baseline's results are missed only if their file is among `whole_files`, or is gone."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "report.json")
            path.write_text(json.dumps(self._report(whole_files, seed)))
            command = [sys.executable, "-m", "gradgate", "merge", str(path), *flags]
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        lines = [(done.stdout + done.stderr).strip("\n")]
        if not self._records:
            lines.append(
                "Nothing was checked: no test called a gradient check, or a module of --gradgate-package."
            )
        code = done.returncode
        try:
            lines += self._unreached()
        except CaseError as error:
            lines.append(str(error))
            code = 2
        for name, record in sorted(self._records.items()):
            if failed := _failed(record):
                lines.append(printable(f"FAILED {record['test']} - {', '.join(failed)} of {name}"))
        return Judgement(code, "\n".join(lines))

    def _unreached(self) -> list[str]:
        reached = {record.get("class") for record in self._records.values()}
        lines = []
        for package in self._packages:
            classes = layer_names(modules_of(package))
            missed = [name for name in classes if name not in reached]
            count = (
                f"Tests reached {len(classes) - len(missed)} of {len(classes)} module classes of {package}"
            )
            lines += [count + (". No test reached:" if missed else ""), *(f"  {name}" for name in missed)]
        return list(map(printable, lines))
