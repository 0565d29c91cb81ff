"""Seeds every random generator for a while, and then puts each back as it was."""

import random
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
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


def _global_streams() -> list[Stream]:
    streams = [
        Stream(random.getstate, random.setstate, random.seed),
        Stream(partial(numpy.random.get_state, legacy=False), numpy.random.set_state, numpy.random.seed),
    ]
    if torch := sys.modules.get("torch"):
        streams += streams_among([torch.default_generator, *torch.cuda.default_generators])
    return streams


@contextmanager
def seeded(seed: int, own: Iterable[Stream] = ()) -> Iterator[None]:
    """Seeds the global generators as a user would with `seed`, and each of `own` differently."""
    seed = (seed ^ seed >> 32) % 2**32
    plan = [(stream, seed) for stream in _global_streams()]
    plan += [(stream, (seed + 0x9E3779B9 * place) % 2**32) for place, stream in enumerate(own, 1)]
    states = [stream.get_state() for stream, _ in plan]
    try:
        for stream, start in plan:
            stream.seed(start)
        yield
    finally:
        for (stream, _), state in zip(plan, states, strict=True):
            stream.set_state(state)
