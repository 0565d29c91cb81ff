"""Finds the tensors and numbers that a checkpoint or an object holds."""

import pickle
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from types import ModuleType
from typing import Any

import numpy

from gradgate._adapter.generators import streams_among
from gradgate._training.trainer import Entry, Settings

_DEEPEST = 24
_LONGEST_LIST = 4096  # A longer one is data, and is passed over.
_CONTAINERS_OF_MODULES = ("_modules", "_buffers", "_parameters")


def entry_of(value: Any, name: str, owner: str, saved: bool = True) -> Entry | None:
    """For a tensor, an array, a number or a random generator."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.is_meta or torch.nn.parameter.is_lazy(value):
            return None
        dense = value.detach().cpu()
        dense = dense.dequantize() if dense.is_quantized else dense.to_dense()
        real = torch.view_as_real(dense.resolve_conj()) if dense.is_complex() else dense
        return Entry(name, owner, str(value.dtype).removeprefix("torch."), real.double().numpy(), saved)
    if isinstance(value, Real):
        return Entry(name, owner, type(value).__name__, numpy.array(float(value)), saved)
    if hasattr(type(value), "__array__") and numpy.can_cast(getattr(value, "dtype", object), float):
        return Entry(name, owner, str(value.dtype), numpy.array(value, float), saved)
    for stream in streams_among([value]):
        state = stream.get_state()
        digest = zlib.crc32(pickle.dumps(state.tolist() if hasattr(state, "tolist") else state))
        return Entry(name, owner, "generator", numpy.array([digest >> 16, digest & 0xFFFF], float), saved)
    return None


def entries_in(value: Any, owner: str, beside: Iterable[object] = (), saved: bool = True) -> list[Entry]:
    """All that containers and attributes lead to, without entering the objects in `beside`."""
    seen = {id(each): each for each in beside if each is not value}

    def walk(held: Any, path: tuple[str, ...]) -> Iterator[Entry]:
        if id(held) in seen or len(path) > _DEEPEST or isinstance(held, str | type | ModuleType | None):
            return
        if entry := entry_of(held, ".".join(path), owner, saved):
            yield entry
            return
        seen[id(held)] = held
        for name, inner in _parts_of(held):
            yield from walk(inner, path if name in _CONTAINERS_OF_MODULES else (*path, name))

    return list(walk(value, ()))


def _parts_of(held: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(held, Mapping):
        return [(key if isinstance(key, str) else str(i), each) for i, (key, each) in _numbered(held)]
    if isinstance(held, list | tuple | deque):
        names = getattr(held, "_fields", None) or map(str, range(len(held)))
        return zip(names, held, strict=True) if len(held) <= _LONGEST_LIST else ()
    return list(getattr(held, "__dict__", {}).items())


def _numbered(held: Mapping[Any, Any]) -> Iterator[tuple[int, tuple[Any, Any]]]:
    """A small integer key is an index. Any other, such as a tensor or an address, differs between builds."""
    for place, item in enumerate(held.items()):
        yield (item[0] if isinstance(item[0], int) and item[0] < 2**24 else place), item


def numbers_among(options: Mapping[str, Any]) -> Settings:
    settings = {}
    for name, value in options.items():
        values = value if isinstance(value, tuple | list) else [value]
        if values and all(isinstance(each, Real) or getattr(each, "ndim", None) == 0 for each in values):
            settings[name] = [float(each) for each in values]
    return settings
