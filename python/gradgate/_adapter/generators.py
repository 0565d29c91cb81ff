"""Seeds every random generator, and puts each back as it was."""

import random
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any, NamedTuple

import numpy


class Stream(NamedTuple):
    get_state: Callable[[], Any]
    set_state: Callable[[Any], object]
    seed: Callable[[int], object]


def _stream(generator: Any) -> Stream | None:
    torch = sys.modules.get("torch")
    if torch is not None and type(generator) is torch.Generator:
        return Stream(generator.get_state, generator.set_state, generator.manual_seed)
    if type(generator) is random.Random:
        return Stream(generator.getstate, generator.setstate, generator.seed)
    if type(generator) is numpy.random.RandomState:
        return Stream(generator.get_state, generator.set_state, generator.seed)
    if type(generator) is numpy.random.Generator:
        bits = generator.bit_generator
        set_state = partial(setattr, bits, "state")
        return Stream(lambda: bits.state, set_state, lambda seed: set_state(type(bits)(seed).state))
    return None


def streams_among(values: Iterable[object]) -> list[Stream]:
    distinct = {id(value): value for value in values}
    return [stream for value in distinct.values() if (stream := _stream(value))]


def globals_of(function: object) -> Iterable[object]:
    """The global variables of the file that defines a function, where generators often live."""
    return getattr(function, "__globals__", {}).values()


_device_streams: list[Stream] = []


def include_device(runtime: Any, device: Any) -> None:
    """From now on the global generators include this device's, if its module in `torch` shows one."""
    seed = getattr(runtime, "manual_seed_all", getattr(runtime, "manual_seed", None))
    if seed and hasattr(runtime, "get_rng_state") and hasattr(runtime, "set_rng_state"):
        get_state = partial(runtime.get_rng_state, device)
        _device_streams.append(Stream(get_state, lambda state: runtime.set_rng_state(state, device), seed))


def _global_streams() -> list[Stream]:
    streams = [
        Stream(random.getstate, random.setstate, random.seed),
        Stream(partial(numpy.random.get_state, legacy=False), numpy.random.set_state, numpy.random.seed),
    ]
    if torch := sys.modules.get("torch"):
        streams += streams_among([torch.default_generator, *torch.cuda.default_generators])
    return streams + _device_streams


@contextmanager
def preserved(streams: Iterable[Stream] | None = None) -> Iterator[None]:
    """Puts these generators back afterwards; by default, the global ones."""
    states = [(stream, stream.get_state()) for stream in (_global_streams() if streams is None else streams)]
    try:
        yield
    finally:
        for stream, state in states:
            stream.set_state(state)


@contextmanager
def seeded(seed: int, own: Sequence[Stream] = ()) -> Iterator[None]:
    """Seeds the global generators as a user would with `seed`, and each of `own` differently.

    Only `own` are put back. Saving the global ones costs as much as a small layer's forward, so a whole
    check is `preserved` once.
    """
    seed = (seed ^ seed >> 32) % 2**32
    for stream in _global_streams():
        stream.seed(seed)
    with preserved(own) if own else nullcontext():
        for place, stream in enumerate(own, 1):
            stream.seed((seed + 0x9E3779B9 * place) % 2**32)
        yield
