"""Prints the benchmarks' results as Markdown."""

from collections.abc import Iterable, Sequence
from itertools import chain


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print()
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def print_targets(rows: Sequence[tuple[str, str, str, bool | None]]) -> int:
    """Each row is the work, what was measured, the target and whether it was met. Returns an exit code."""
    words = {True: "yes", False: "NO", None: "not run"}
    print_table(["Work", "Measured", "Target", "Met"], [(*row[:3], words[row[3]]) for row in rows])
    return 0 if all(row[3] is None or row[3] for row in rows) else 1
