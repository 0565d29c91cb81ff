"""Fills the memory that a layer takes from `torch.empty` with NaN, so that what it never writes shows."""

import struct
from collections.abc import Iterable
from types import FunctionType

import torch
from torch import Tensor

from gradgate._torch.instance import memory

ALLOCATING = frozenset({"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"})

# The NaN of harness/subject/unwritten.h, by whose payload the harness can name the cause.
(_UNWRITTEN,) = struct.unpack(">d", bytes.fromhex("7ffda00000000000"))

# Each layer that has been seen to allocate, as the names of its classes and functions. Watching for it costs
# time and turns PyTorch's fast paths off, so in float32 on the host only these layers are watched.
allocators: set[frozenset[str]] = set()


def code_names(parts: Iterable[object]) -> frozenset[str]:
    """The same for every instance of a layer, given its parts."""
    named = (
        part if isinstance(part, type | FunctionType) else type(part) for part in parts if callable(part)
    )
    return frozenset(f"{each.__module__}.{each.__qualname__}" for each in named)


def mark_unwritten(tensor: Tensor) -> Tensor:
    if tensor.dtype in memory.FLOATING and tensor.layout is torch.strided and not tensor.is_nested:
        with torch.no_grad():
            tensor.fill_(_UNWRITTEN)
    return tensor
