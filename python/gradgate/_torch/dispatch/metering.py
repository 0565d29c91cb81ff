"""Counts what one forward and backward allocate, and move between host and device."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from gradgate._adapter.subject import Values
from gradgate._case import tree
from gradgate._core import Pass
from gradgate._torch.dispatch.draws import NarrowDraws
from gradgate._torch.dispatch.interception import Interception, Operator
from gradgate._torch.instance import memory
from gradgate._torch.instance.conversion import stays_on_host
from gradgate._torch.instance.module_subject import ModuleSubject


@dataclass
class Usage:
    on_device: bool
    allocated_bytes: int = 0
    uploads: int = 0
    uploaded_bytes: int = 0
    downloads: int = 0
    downloaded_bytes: int = 0
    fallbacks: dict[str, int] = field(default_factory=dict)


class _Transfer(NamedTuple):
    is_upload: bool
    size: int
    is_index: bool


def _tensors_in(*values: object) -> Iterator[torch.Tensor]:
    """An operator takes and returns only tensors, numbers and lists of them."""
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from _tensors_in(*value)


class _Meter(Interception):
    def __init__(self, usage: Usage, packs: bool) -> None:
        super().__init__()
        self._packs = packs  # The layer works on packed sequences.
        self._transfers: list[_Transfer] = []
        self._usage = usage
        self._last_drawn = 0

    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator(*args, **kwargs)
        known = {0, *map(memory.address, _tensors_in(*args, *kwargs.values()))}
        for tensor in _tensors_in(result):
            if (address := memory.address(tensor)) not in known:
                known.add(address)
                self._usage.allocated_bytes += tensor.untyped_storage().nbytes()
        name = operator.overloadpacket.__name__
        if name in ("_to_copy", "copy_"):
            self._count_transfer(args[name == "copy_"], result)
        elif torch.Tag.nondeterministic_seeded in operator.tags:
            self._last_drawn = id(result)
        self._packs |= name == "_pack_padded_sequence"
        return result

    def _count_transfer(self, source: Any, target: Any) -> None:
        if not tree.is_array(source) or source.is_cpu == target.is_cpu:
            return
        if source.numel() > 1 and id(source) != self._last_drawn and not NarrowDraws.busy:
            self._transfers.append(
                _Transfer(source.is_cpu, source.nbytes, source.ndim == 1 and source.dtype is torch.int64)
            )

    def add_transfers(self) -> None:
        for transfer in self._transfers:
            if self._packs and transfer.is_index:  # PyTorch needs their lengths and order on the host.
                continue
            if transfer.is_upload:
                self._usage.uploads += 1
                self._usage.uploaded_bytes += transfer.size
            else:
                self._usage.downloads += 1
                self._usage.downloaded_bytes += transfer.size


def meter(subject: ModuleSubject, run: Pass, upstream: list[Values]) -> Usage:
    subject.fallbacks.start_over()
    usage = Usage(subject.conditions.on_device, fallbacks=subject.fallbacks.calls)
    copies = subject.copy_inputs(run)
    counter = _Meter(usage, packs=any(map(stays_on_host, copies)))
    with counter:
        subject.evaluate(run, copies)
    tensors = subject.upstream_tensors(upstream)
    with counter:
        subject.differentiate(tensors)
    counter.add_transfers()
    return usage
