"""What adapters/aten needs to handle whole tensors on their device."""

from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gradgate._torch.devices import bridge
from gradgate._torch.instance.memory import FLOATING, address, read, write

__all__ = ["Resident", "call", "read", "resident", "write"]


class Resident(NamedTuple):
    tensor: Tensor
    device: str
    has_float64: bool
    dtype: str
    contiguous: bool


def resident(tensor: Tensor | None) -> Resident | None:
    if tensor is None or tensor.dtype not in FLOATING or tensor.is_complex() or tensor.is_neg():
        return None
    bundled = tensor.device.type == bridge.DEVICE_TYPE and tensor.dtype is torch.float32
    if not (bundled or tensor.is_cuda) or not address(tensor):
        return None
    return Resident(
        tensor.data, str(tensor.device), not bundled, FLOATING[tensor.dtype], tensor.is_contiguous()
    )


@cache
def _operator(name: str) -> tuple[Any, int, list[str]]:
    """With how many arguments it takes by position, and the names of the rest."""
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    keywords = [each.name for each in operator._schema.arguments if each.kwarg_only]
    return operator, len(operator._schema.arguments) - len(keywords), keywords


def call(name: str, arguments: list[Any]) -> Any:
    operator, positional, keywords = _operator(name)
    return operator(*arguments[:positional], **dict(zip(keywords, arguments[positional:], strict=False)))
