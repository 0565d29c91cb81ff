"""What the speed benchmarks share."""

import resource
import time
from collections.abc import Callable
from typing import Any

import gradgate

Row = tuple[str, str, str, bool]  # The work, what was measured, the target, and whether it was met.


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
