"""Keeps the copies of calls that wait for their check in a file, so that memory does not grow with them."""

import ctypes
import hashlib
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import IO

import torch
from torch import Tensor, UntypedStorage

_IN_MEMORY = 16 * 2**20  # Bytes that may wait there.
_SMALLEST = 1024


def _bytes_of(storage: UntypedStorage) -> Tensor:
    return torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage)


class Shelf:
    def __init__(self) -> None:
        self._file: IO[bytes] | None = None  # It has no name, so nothing is left of it after a crash.
        self._places: dict[bytes, int] = {}  # By content: the copies of one weight are stored once.
        self._held = 0

    def put(self, copies: Iterable[object]) -> Callable[[], None]:
        """May empty the storages of these tensors. Returns the function that fills them again."""
        tensors = (x for x in copies if type(x) in (Tensor, torch.nn.Parameter) and isinstance(x, Tensor))
        plain = (x.untyped_storage() for x in tensors if x.layout is torch.strided and not x.is_quantized)
        stored = []
        for storage in {each.data_ptr(): each for each in plain}.values():
            size = storage.nbytes()
            if size < _SMALLEST or self._held + size <= _IN_MEMORY or not storage.resizable():
                self._held += size
                continue
            with suppress(OSError):  # On a full disk it stays in memory.
                stored.append((storage, size, self._write(storage)))
                storage.resize_(0)
        if stored:  # Small objects soon split the freed blocks, which then stay resident and unused.
            ctypes.CDLL(None).malloc_trim(0)
        return partial(self._restore, stored)

    def clear(self) -> None:
        """Once nothing waits."""
        if self._file:
            self._file.close()
        self._file, self._places, self._held = None, {}, 0

    def _write(self, storage: UntypedStorage) -> int:
        # NumPy gets a copy, because a storage that it has seen can never be resized.
        data = _bytes_of(storage).to("cpu", copy=True).numpy().data
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        if (digest := hashlib.sha256(data).digest()) not in self._places:
            place = self._file.seek(0, 2)
            self._file.write(data)
            self._file.flush()
            self._places[digest] = place
        return self._places[digest]

    def _restore(self, stored: list[tuple[UntypedStorage, int, int]]) -> None:
        for storage, size, place in stored:
            assert self._file
            self._file.seek(place)
            storage.resize_(size)
            _bytes_of(storage).copy_(torch.frombuffer(bytearray(self._file.read(size)), dtype=torch.uint8))
