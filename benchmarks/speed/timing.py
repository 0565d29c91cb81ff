"""What the speed benchmarks share."""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gradgate

ROOT = Path(__file__).parents[2]

# The work, what was measured, the target, and whether it was met; None where that cannot be told here.
Row = tuple[str, str, str, bool | None]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least processor time of a few runs, which other programs on the machine disturb least."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def check_gradient(factory: Callable[[], Any]) -> Any:
    return gradgate.Checker(contracts="gradient").check(factory)["gradient"]


class Run(NamedTuple):
    results: list[Any]
    processor_seconds: float  # With start-up.
    gigabytes: float  # The peak of the largest process that this one has started so far.

    def failures(self) -> list[Any]:
        return [result for result in self.results if result["status"] in ("fail", "error", "inconclusive")]


def run_check(
    *arguments: str, program: str | Path = "gradgate", variables: Mapping[str, str] | None = None
) -> Run:
    """Runs `check` with one worker."""
    # Each program then builds itself, and finds its own Python package.
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "GRADGATE_NO_BUILD")
    }
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [
            str(program),
            "check",
            *arguments,
            "--jobs",
            "1",
            "--timeout",
            "3600",
            "--json",
            str(report),
        ]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(
            command, stdout=subprocess.DEVNULL, env={**environment, **(variables or {})}, check=False
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Run(json.loads(report.read_text())["results"], used, after.ru_maxrss * 1024 / 1e9)


def run_command(case: str, *options: str) -> Run:
    """Checks a function of cases.py."""
    return run_check(f"{Path(__file__).with_name('cases.py')}:{case}", *options)
