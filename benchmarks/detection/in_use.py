"""Runs the contracts that need no declaration on code from PyTorch and transformers, and lists what fails."""

import argparse
import sys
from collections import Counter

from benchmarks.detection.outside import check
from benchmarks.detection.samples import SOURCES
from benchmarks.table import print_table

CONTRACTS = ["context", "shapes", "parity"]
STATUSES = ["pass", "skipped", "inconclusive", "error", "fail"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", action="append", choices=SOURCES, help="by default all")
    parser.add_argument("--samples", type=int, default=1, help="at most this many for each entry")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rows = []
    for source in options.source or SOURCES:
        entries = [sample.entry for sample in SOURCES[source](options.samples)]
        counts = {contract: Counter[str]() for contract in CONTRACTS}
        for place, result in check(source, options.samples, options.seed, CONTRACTS):
            counts[result["contract"]][result["status"]] += 1
            if result["status"] not in ("pass", "skipped"):
                cause = result.get("reason") or result["findings"][0]["message"]
                print(f"{result['status']}: {entries[place]}: {result['contract']}: {cause}", flush=True)
        rows += [[source, name, *(seen[each] for each in STATUSES)] for name, seen in counts.items()]
    print_table(["Source", "Contract", *STATUSES], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
