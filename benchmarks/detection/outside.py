"""Runs the contract `gradient` on code from PyTorch and transformers, and confirms each failure."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.detection.confirm import confirm
from benchmarks.detection.samples import SOURCES, Sample
from benchmarks.table import print_table, print_targets

COLUMNS = [
    "pass",
    "skipped",
    "left to tape or finite",
    "not finite",
    "inconclusive",
    "error",
    "confirmed failure",
    "false failure",
]
# Workers check the samples, because an operator can crash.
CASE_FILE = """
from benchmarks.detection.samples import SOURCES
for number, sample in enumerate(SOURCES[{source!r}]({count})):
    globals()[f"case_{{number}}"] = sample.factory()
"""


def check(source: str, count: int, seed: int, contracts: list[str]) -> list[tuple[int, Any]]:
    """Each result, with the place of its sample in the source."""
    with tempfile.TemporaryDirectory() as folder:
        cases, report = Path(folder, "samples.py"), Path(folder, "report.json")
        cases.write_text(CASE_FILE.format(source=source, count=count))
        command = [
            "gradgate",
            "check",
            str(cases),
            "--contract",
            ",".join(contracts),
            "--seed",
            str(seed),
            "--json",
            str(report),
        ]
        path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
        subprocess.run(
            command, stdout=subprocess.DEVNULL, env={**os.environ, "PYTHONPATH": path}, check=False
        )
        results = json.loads(report.read_text())["results"]
    return [(int(result["case"].rpartition("_")[2]), result) for result in results]


def classify(sample: Sample, result: Any) -> tuple[str, str]:
    """A column of the table, and the evidence where there is something to say."""
    status = result["status"]
    if status == "inconclusive" and result["reason"].startswith("no output is finite"):
        return "not finite", ""
    if status == "skipped" and "see the contract" in result["reason"]:
        return "left to tape or finite", result["reason"]
    if status != "fail":
        return status, "" if status in ("pass", "skipped") else result["reason"].splitlines()[0]
    finding = result["findings"][0]
    if "(by the contract" in finding["message"]:  # Which is not in the run, so `gradient` fails in its place.
        return "left to tape or finite", finding["message"]
    evidence = confirm(sample, finding["tensor"], finding["kind"])
    return (
        "confirmed failure" if evidence else "false failure",
        f"{finding['tensor']}: {evidence or finding['message']}",
    )


def tally(source: str, count: int, seed: int) -> tuple[int, Counter[str]]:
    results = dict(check(source, count, seed, ["gradient"]))
    entries: set[str] = set()
    counts: Counter[str] = Counter()
    for place, sample in enumerate(SOURCES[source](count)):
        column, evidence = classify(sample, results[place])
        entries.add(sample.entry)
        counts[column] += 1
        if evidence:
            print(f"{column}: {sample.entry}, sample {sample.number}: {evidence}", flush=True)
    return len(entries), counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", action="append", choices=SOURCES, help="by default all")
    parser.add_argument("--samples", type=int, default=4, help="at most this many for each entry")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    tallies = {name: tally(name, options.samples, options.seed) for name in options.source or SOURCES}
    print_table(
        ["Source", "Entries", "Samples", *COLUMNS],
        [
            [name, entries, counts.total(), *(counts[each] for each in COLUMNS)]
            for name, (entries, counts) in tallies.items()
        ],
    )
    total: Counter[str] = sum((counts for _, counts in tallies.values()), Counter())
    undecided = total["inconclusive"] / (total.total() - total["not finite"])
    return print_targets(
        [
            ("False failures", str(total["false failure"]), "none", not total["false failure"]),
            (
                "Inconclusive, among samples with finite outputs",
                f"{undecided:.2%}",
                "under 1%",
                undecided < 0.01,
            ),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
