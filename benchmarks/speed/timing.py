"""What the speed benchmarks share."""

import json
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gradgate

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
    seconds: float  # Elapsed, with start-up.
    processor_seconds: float
    gigabytes: float  # The peak of the largest process that this one has started so far.

    def failures(self) -> list[Any]:
        return [result for result in self.results if result["status"] in ("fail", "error", "inconclusive")]


def run_command(case: str, *options: str, program: str = "gradgate") -> Run:
    """Checks a function of cases.py with one worker."""
    target = f"{Path(__file__).with_name('cases.py')}:{case}"
    # Each program then finds its own Python package.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [
            program,
            "check",
            target,
            "--jobs",
            "1",
            "--timeout",
            "3600",
            "--json",
            str(report),
            *options,
        ]
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, env=environment, check=False)
        taken = time.perf_counter() - start
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Run(json.loads(report.read_text())["results"], taken, used, after.ru_maxrss * 1024 / 1e9)
