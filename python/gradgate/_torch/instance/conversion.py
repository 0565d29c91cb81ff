"""Copies a layer, or moves it to another type and device, keeping which tensors share memory."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import UninitializedBuffer, is_lazy

from gradgate._adapter.replica import Replica
from gradgate._torch.instance.memory import FLOATING, address


def widest(dtype: torch.dtype) -> torch.dtype:
    if dtype not in FLOATING:
        return dtype
    return torch.complex128 if dtype.is_complex else torch.float64


def stays_on_host(name: str) -> bool:
    """PyTorch reads the sizes of a PackedSequence through a bare pointer, wherever its data are."""
    return name.endswith(".batch_sizes")


def blank_like(buffer: UninitializedBuffer) -> UninitializedBuffer:
    """PyTorch can copy a lazy parameter, but not a lazy buffer."""
    return UninitializedBuffer(device=buffer.device, dtype=buffer.dtype)  # type: ignore[call-arg]


class Relocation:
    """Copies each storage once, and gives every tensor the same place in the copy."""

    def __init__(self) -> None:
        self._copies: dict[tuple[int, torch.dtype], Tensor] = {}

    def __call__(self, tensor: Tensor, dtype: torch.dtype, device: torch.device) -> Tensor:
        tensor = tensor.detach()
        if not address(tensor) or tensor.is_quantized or tensor.is_conj() or tensor.is_neg():
            return tensor.clone() if tensor.is_quantized else tensor.to(device, dtype, copy=True)
        key = (address(tensor), tensor.dtype)
        if key not in self._copies:
            cells = tensor.untyped_storage().nbytes() // tensor.element_size()
            self._copies[key] = tensor.as_strided((cells,), (1,), 0).to(device, dtype, copy=True)
        # Through .data, so that the tensors share memory but not a version counter, nor a base.
        return self._copies[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).data


def _rebind(tensor: Tensor, data: Tensor) -> None:
    if torch._has_compatible_shallow_copy_type(tensor, data):
        tensor.data = data
    else:  # Most backends outside PyTorch's own tree.
        torch._C._swap_tensor_impl(tensor, data.requires_grad_(tensor.requires_grad))


def convert(tensors: Iterable[Tensor], float64: bool, device: torch.device | None) -> None:
    """Changes the tensors in place, so that registered and unregistered references alike follow."""
    relocate = Relocation()
    distinct = {id(tensor): tensor for tensor in tensors}
    for tensor in distinct.values():
        dtype, place = widest(tensor.dtype) if float64 else tensor.dtype, device or tensor.device
        if (dtype, place) == (tensor.dtype, tensor.device):
            continue
        if is_lazy(tensor):
            tensor.data = tensor.data.to(place, dtype)
            continue
        if tensor.is_leaf:
            tensor.grad = None
        _rebind(tensor, relocate(tensor, dtype, place))
        torch.autograd.graph.increment_version(tensor)  # Views of it then record their history anew.


class TorchReplica(Replica):
    """Copies modules attribute by attribute, and also those tensors that copy.deepcopy refuses."""

    def __init__(self, known: Mapping[int, Any] | None = None) -> None:
        super().__init__(known)
        self._relocate = Relocation()

    def is_plain(self, value: object) -> bool:
        if isinstance(value, torch.nn.Module):
            compiled = isinstance(value, torch.jit.ScriptModule) or "_orig_mod" in value._modules
            return not compiled
        return super().is_plain(value)

    def copy_opaque(self, value: Any) -> Any:
        if not isinstance(value, torch.jit.ScriptModule):
            return super().copy_opaque(value)
        with torch.no_grad():  # Otherwise the copy's parameters pass their gradients on to the original's.
            made = copy.deepcopy(value)
        for original, parameter in zip(value.parameters(), made.parameters(), strict=True):
            parameter.requires_grad_(original.requires_grad)
        return made

    def copy_array(self, array: Any) -> Any:
        if isinstance(array, UninitializedBuffer):
            return blank_like(array)
        if type(array) not in (Tensor, torch.nn.Parameter):
            return super().copy_array(array)
        if not array.is_leaf and array._base is not None and array._base.is_leaf:
            return array._view_func(self(array._base))
        made = self._relocate(array, array.dtype, array.device)
        if not array.is_leaf:
            return self._with_history(made)
        if type(array) is torch.nn.Parameter:
            made = torch.nn.Parameter(made, requires_grad=False)
        made.requires_grad_(array.requires_grad)
        self.memo[id(array)] = made
        vars(made).update(self(vars(array)))
        for hook in (array._backward_hooks or {}).values():
            made.register_hook(self(hook))
        return made

    @staticmethod
    def _with_history(tensor: Tensor) -> Tensor:
        """A result of some earlier forward stays one, so that `clone` still finds what deepcopy refuses."""
        return tensor + torch.zeros((), dtype=tensor.dtype, device=tensor.device, requires_grad=True)
