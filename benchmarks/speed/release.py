"""The cost of a first verdict and of the catalogue, beside a checkout of an earlier release."""

import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.speed.timing import ROOT, Row, Run, run_check

NO_RELEASE = "--release names no checkout to compare with"


def from_a_fresh_clone(checkout: Path) -> Run:
    """Builds with no compiler cache, in the present environment, so nothing is downloaded."""
    with tempfile.TemporaryDirectory() as clone:
        subprocess.run(["git", "clone", "--quiet", checkout, clone], check=True)
        return run_check(
            f"{Path(__file__).with_name('cases.py')}:encoder",
            program=Path(clone, "scripts/run"),
            variables={"CCACHE_DISABLE": "1", "GRADGATE_ENV": os.environ["CONDA_PREFIX"]},
        )


def beside(work: str, ours: Run, theirs: Run | None, most: float) -> Row:
    taken, target = ours.processor_seconds, f"{most} times the release's at most"
    if theirs is None:
        return work, f"{taken:.0f} s; {NO_RELEASE}", target, None
    ratio = taken / theirs.processor_seconds
    measured = f"{ratio:.2f} times ({taken:.0f} s, {theirs.processor_seconds:.0f} s)"
    return work, measured, target, not ours.failures() and ratio <= most


def first_verdict(release: Path | None) -> list[Row]:
    theirs = from_a_fresh_clone(release) if release else None
    return [beside("A fresh clone to a verdict on a Python file", from_a_fresh_clone(ROOT), theirs, 0.45)]


def catalogue(release: Path | None) -> list[Row]:
    theirs = None
    if release:
        script, variables = release / "scripts/run", {"GRADGATE_ENV": os.environ["CONDA_PREFIX"]}
        run_check("catalogue", "--contract", "surface", program=script, variables=variables)  # Builds it.
        theirs = run_check("catalogue", program=script, variables=variables)
    ours = run_check("catalogue")
    share = sum(each["seconds"] for each in ours.results if each["contract"] == "values") / sum(
        each["seconds"] for each in ours.results
    )
    return [
        beside("The catalogue on three engines", ours, theirs, 1.25),
        ("The same, the share of `values`", f"{share:.0%}", "15% at most", share <= 0.15),
    ]
