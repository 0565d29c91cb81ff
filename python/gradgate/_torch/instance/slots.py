"""Lists a module's parameters and buffers, with ties resolved."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from gradgate._adapter.subject import Slot
from gradgate._torch.instance import memory


def is_float8(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.element_size() == 1


@dataclass
class Binding:
    """A slot: whatever tensor `table[key]` is now."""

    name: str
    role: str
    table: Any
    key: str
    aliases: list[str] = field(default_factory=list)
    ties: list["Binding"] = field(default_factory=list)  # Other places that hold the same memory.
    padding_row: int | None = None
    scale: float = 0.0

    @property
    def tensor(self) -> Tensor:
        tensor: Tensor = self.table[self.key]
        return tensor

    def tensors(self) -> list[Tensor]:
        """Each distinct tensor over this memory."""
        return list({id(each.tensor): each.tensor for each in (self, *self.ties)}.values())

    def describe(self, padding_rows: Mapping[int, int]) -> Slot:
        tensor = self.tensor
        held = (0, 0)
        if (row := padding_rows.get(id(tensor), self.padding_row)) is not None:
            width = tensor.numel() // len(tensor) * (1 + tensor.is_complex())
            held = (row * width, (row + 1) * width)
        dtype = memory.FLOATING.get(tensor.dtype, "integer")
        return Slot(
            self.name,
            self.role,
            memory.shape_of(tensor),
            dtype,
            self.aliases,
            held,
            self.scale,
            is_float8(tensor),
        )

    def gradient(self) -> Tensor | None:
        """Dense, with the elements that the slot has, and summed over its ties."""
        own = self.tensor
        sources = self.tensors() if self.ties else [own]
        parts = [_aligned(each, each.grad, own) for each in sources if each.grad is not None]
        return sum(parts[1:], parts[0]) if parts else None


def _aligned(tensor: Tensor, gradient: Tensor, own: Tensor) -> Tensor:
    gradient = memory.dense(gradient.detach())
    if own.layout is not torch.strided:
        pattern = own.detach() if own.is_sparse else own.detach().to_sparse_coo()
        return gradient[tuple(pattern._indices())]
    if tensor is own:
        return gradient
    in_memory = gradient.new_empty_strided(tensor.shape, tensor.stride()).copy_(gradient)
    return in_memory.as_strided(own.shape, own.stride())


def _identity(tensor: Tensor) -> object:
    """Equal for tensors over the very same elements, such as a weight and a parameter of its transpose."""
    if memory.address(tensor) and tensor.numel():
        span = 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
        if span == tensor.numel():
            return tensor.data_ptr(), span, tensor.dtype
    return id(tensor)


def _is_slot(tensor: Tensor | None) -> bool:
    return tensor is not None and not is_lazy(tensor) and not tensor.is_quantized


def _places(module: torch.nn.Module) -> Iterator[Binding]:
    owners = list(module.named_modules(remove_duplicate=False))
    for path, owner in owners:
        for key, tensor in owner._parameters.items():
            if tensor is not None and _is_slot(tensor):
                role = "parameter" if tensor.requires_grad and tensor.dtype in memory.FLOATING else "frozen"
                place = Binding(f"{path}.{key}".removeprefix("."), role, owner._parameters, key)
                if key == "weight" and isinstance(owner, torch.nn.Embedding | torch.nn.EmbeddingBag):
                    place.padding_row = owner.padding_idx
                yield place
    for path, owner in owners:
        for key, tensor in owner._buffers.items():
            if _is_slot(tensor):
                yield Binding(f"{path}.{key}".removeprefix("."), "buffer", owner._buffers, key)


def registered(module: torch.nn.Module) -> list[Binding]:
    """Parameters, then buffers."""
    first: dict[object, Binding] = {}
    for place in _places(module):
        binding = first.setdefault(_identity(place.tensor), place)
        if binding is not place:
            binding.aliases.append(place.name)
            binding.ties.append(place)
            if binding.padding_row is None and place.tensor is binding.tensor:
                binding.padding_row = place.padding_row
    return list(first.values())
