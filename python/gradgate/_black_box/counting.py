"""Counts the memory of a forward whose operators cannot be seen."""

import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager

from gradgate._adapter.subject import Cost


@contextmanager
def peak_bytes(cost: Cost) -> Iterator[None]:
    """NumPy reports its arrays to tracemalloc."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    tracemalloc.reset_peak()
    before, _ = tracemalloc.get_traced_memory()
    try:
        yield
        cost.bytes = tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()
