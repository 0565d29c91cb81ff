"""The cost of whole sweeps, and of the engines' matrix products."""

import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.speed.timing import Row

MANY_CASES = """
import torch
for number in range({count}):
    globals()[f"case_{{number}}"] = lambda: (torch.nn.Linear(5, 3), (torch.randn(2, 5),))
"""


def wall_seconds(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run(["gradgate", "check", *arguments], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def two_jobs() -> list[Row]:
    """The least of two alternating runs each, since a shared machine's pace drifts."""
    rounds = [(wall_seconds("--jobs", "1"), wall_seconds("--jobs", "2")) for _ in range(2)]
    one, two = map(min, zip(*rounds, strict=True))
    return [
        (
            "The catalogue, --jobs 2 against --jobs 1",
            f"{one / two:.2f} times faster ({two:.0f} s, {one:.0f} s)",
            "1.7 or more",
            one >= 1.7 * two,
        ),
    ]


def many_cases() -> list[Row]:
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (40, 400):
            cases = Path(folder, f"cases{count}.py")
            cases.write_text(MANY_CASES.format(count=count))
            times.append(wall_seconds(str(cases)))
    few, many = times
    return [("400 cases against 40", f"{many / few:.1f} times as long", "11 at most", many <= 11 * few)]


def matmul() -> list[Row]:
    program = Path(str(shutil.which("gradgate"))).parents[1] / "benchmarks/benchmark_matmul"
    subprocess.run(
        ["cmake", "--build", program.parents[1], "--target", program.name],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    lines = subprocess.run([program], stdout=subprocess.PIPE, text=True, check=False).stdout.splitlines()
    return [(row["work"], row["measured"], row["target"], row["met"]) for row in map(json.loads, lines)]
