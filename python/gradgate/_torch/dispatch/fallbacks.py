"""Finds the operators that a device leaves to PyTorch's CPU kernels."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch

# Adds to the counter the fallbacks of the code that runs inside it.
Watch = Callable[[Counter[str]], AbstractContextManager[None]]

_COMPOSITE = (
    "CompositeImplicitAutograd",
    "CompositeExplicitAutograd",
    "CompositeExplicitAutogradNonFunctional",
)

_untaken: Counter[str] = Counter()
_takings = 0


def take() -> dict[str, int]:
    """Returns and resets the fallbacks of all subjects."""
    global _takings
    _takings += 1
    taken = dict(_untaken)
    _untaken.clear()
    return taken


class Fallbacks:
    """Those of one subject. Watching may be slow, so only the first pass of each kind is watched."""

    def __init__(self, watch: Watch | None) -> None:
        self.calls: Counter[str] = Counter()
        self._watch = watch
        self._watched: set[Hashable] = set()

    def start_over(self) -> None:
        self.calls.clear()
        self._watched.clear()

    def during(self, kind: Hashable) -> AbstractContextManager[None]:
        kind = (kind, _takings)  # A subject may serve several results.
        if self._watch is None or kind in self._watched:
            return nullcontext()
        self._watched.add(kind)
        return self._watching(self._watch)

    @contextmanager
    def _watching(self, watch: Watch) -> Iterator[None]:
        found: Counter[str] = Counter()
        with watch(found):
            yield
        self.calls.update(found)
        _untaken.update(found)


@contextmanager
def counted(totals: Callable[[], Mapping[str, int]], found: Counter[str]) -> Iterator[None]:
    """For a backend that keeps its own count."""
    before = Counter(totals())
    yield
    found.update(Counter(totals()) - before)


@contextmanager
def profiled(kind: str, found: Counter[str]) -> Iterator[None]:
    """For any backend. The profiler also sees the operators inside others, and changes no result."""
    profiler: Any = torch._C._profiler
    if torch.autograd._profiler_enabled() or not hasattr(profiler._ProfilerEvent, "overload_name"):  # type: ignore[attr-defined]
        yield
        return
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Otherwise it prints a line at each start and stop.
    settings = profiler._ExperimentalConfig(capture_overload_names=True)
    profile: Any = torch.autograd.profiler.profile
    with profile(use_kineto=True, record_shapes=True, experimental_config=settings) as record:
        yield
    pending = list(record.kineto_results.experimental_event_tree())
    while pending:
        event = pending.pop()
        if _fell_back(event, kind):
            found[event.name] += 1
        else:
            pending += event.children


def _fell_back(event: Any, kind: str) -> bool:
    # PyTorch's own cpu_fallback starts with this call, also where it is registered as a kernel.
    if any(child.name == "aten::_to_cpu" for child in event.children):
        return True
    if "::" not in event.name or not _lacks_kernel(event.name, event.overload_name, kind):
        return False
    inputs = getattr(event.extra_fields, "inputs", ())
    tensors = (each for given in inputs for each in (given if isinstance(given, list) else [given]))
    return any(hasattr(each, "device") and each.device.type == kind for each in tensors)


@cache
def _lacks_kernel(name: str, overload: str, kind: str) -> bool:
    operator = f"{name}.{overload}".removesuffix(".")
    keys = (torch._C._dispatch_key_for_device(kind), *_COMPOSITE)
    try:
        return not any(torch._C._dispatch_has_kernel_for_dispatch_key(operator, key) for key in keys)
    except RuntimeError:  # The event is no operator.
        return False
