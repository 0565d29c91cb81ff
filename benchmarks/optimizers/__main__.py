"""Checks a library's optimisers, and confirms each failure without gradgate.

`python -m benchmarks.optimizers torch`, `timm` or `optax`, in a Python that has the library. It exits 1 if a
result is red and no plain program shows the fault.
"""

import argparse
import os
import statistics
import sys
import time
import warnings
from collections import Counter
from pathlib import Path

import gradgate

from benchmarks.optimizers import makers
from benchmarks.optimizers.confirm import confirms
from benchmarks.table import print_table

LIBRARIES = {
    "torch": makers.torch_optimizers,
    "timm": makers.timm_optimizers,
    "optax": makers.optax_optimizers,
}
RED = ("fail", "error", "inconclusive")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    sys.path.append(str(Path(__file__).parents[1] / "libraries" / "stand_ins"))
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # timm's Kron would compile itself for every shape.
    warnings.simplefilter("ignore")
    cases, checker = LIBRARIES[options.library](), gradgate.Checker(seed=options.seed)
    counts: Counter[str] = Counter()
    rows, seconds = [], []
    for name, make in cases.items():
        start = time.process_time()
        results = checker.check(gradgate.optimizer(make.func, **make.keywords)).results
        seconds.append(time.process_time() - start)
        counts.update("red" if result.status in RED else result.status for result in results)
        for result in (each for each in results if each.status in RED):
            failures = [each.message for each in result.findings if each.severity == "failure"]
            for message in failures or [result.reason]:
                confirmed = "yes" if confirms(options.library, make, message) else "NO"
                rows.append([name, result.contract, message.partition("\n")[0][:100], confirmed])
                print(*rows[-1], file=sys.stderr)
    print_table(["Optimiser", "Contract", "Failure", "Confirmed"], rows)
    unconfirmed = sum(row[-1] == "NO" for row in rows)
    sizes = [len({make.func for make in cases.values()}), len(cases)]
    times = [f"{each(seconds):.1f}" for each in (statistics.median, max)]
    print_table(
        [
            "Library",
            "Optimisers",
            "Cases",
            "Pass",
            "Skipped",
            "Red",
            "Unconfirmed",
            "Median, s",
            "Slowest, s",
        ],
        [[options.library, *sizes, counts["pass"], counts["skipped"], counts["red"], unconfirmed, *times]],
    )
    return int(unconfirmed > 0)


sys.exit(main())
