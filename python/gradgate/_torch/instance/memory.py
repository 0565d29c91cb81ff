"""Moves numbers between tensors and the harness, through the tensors' own memory where possible."""

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack  # type: ignore[attr-defined]

from gradgate import _core
from gradgate._adapter.subject import Capsule, Values, strides_for

# The harness's name for the type of each real element. Every other type has no derivative.
FLOATING = {
    torch.float64: "float64",
    torch.float32: "float32",
    torch.float16: "float16",
    torch.bfloat16: "bfloat16",
    torch.complex128: "float64",
    torch.complex64: "float32",
    torch.complex32: "float16",
}


def dense(tensor: Tensor) -> Tensor:
    """The same values in an ordinary tensor, with their history."""
    if tensor.is_nested:
        return torch.cat([part.flatten() for part in tensor.unbind()])
    if tensor.is_quantized:
        return tensor.dequantize()
    return tensor if tensor.layout is torch.strided else tensor.to_dense()


def stored(tensor: Tensor) -> Tensor:
    """The elements that a slot stands for: of a sparse tensor, only those that it stores."""
    if tensor.layout is torch.strided:
        return tensor.detach()
    return tensor.detach()._values() if tensor.is_sparse else tensor.detach().values()


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    shape = tensor.shape if tensor.layout is torch.strided else stored(tensor).shape
    return (*shape, 2) if tensor.is_complex() else shape


def _is_direct(tensor: Tensor) -> bool:
    """Whether the harness can use this tensor's memory as it lies."""
    readable = tensor.dtype in FLOATING or not tensor.is_floating_point()
    # Signs that are applied lazily, and zeros that have no memory at all.
    implicit = tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor()
    return type(tensor) is Tensor and tensor.is_cpu and readable and not implicit


def _host_copy(tensor: Tensor) -> Tensor:
    wide = torch.float32 if tensor.is_floating_point() and tensor.dtype not in FLOATING else tensor.dtype
    return torch.empty(tensor.shape, dtype=wide, device="cpu").copy_(tensor)


def is_freed(tensor: Tensor) -> bool:
    """Whether its storage was resized away, as a reversible layer does. Reading it would crash."""
    if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.layout is not torch.strided:
        return False
    has_memory = not tensor.is_nested and not tensor._is_zerotensor() and torch._C._has_storage(tensor)
    return has_memory and tensor.untyped_storage().nbytes() == 0 and tensor.numel() > 0


def export(tensor: Tensor) -> Capsule:
    if is_freed(tensor):
        raise RuntimeError(
            f"a tensor of shape {list(tensor.shape)} cannot be read: the layer has freed its storage"
        )
    tensor = dense(tensor.detach())
    return to_dlpack(tensor if _is_direct(tensor) else _host_copy(tensor))


def mapped(tensor: Tensor) -> Capsule | None:
    """Its own memory, if the harness can read and write that as it lies."""
    return to_dlpack(tensor) if tensor.dtype in FLOATING and _is_direct(tensor) else None


def _window(tensor: Tensor, offset: int, count: int) -> tuple[Tensor, int]:
    """As little of a tensor as holds these elements, and where they begin in it."""
    if tensor.is_complex() or not tensor.is_contiguous():
        if not tensor.ndim or not count:
            return tensor, offset
        width = tensor.numel() // len(tensor) * (1 + tensor.is_complex())
        return tensor[offset // width : (offset + count - 1) // width + 1], offset % width
    return tensor.view(-1)[offset : offset + count], 0


def read(tensor: Tensor, offset: int, values: Values) -> None:
    if not _is_direct(tensor):
        window, offset = _window(tensor, offset, len(values))
        tensor = _host_copy(window)
    _core.read_elements(to_dlpack(tensor), offset, values)


def write(tensor: Tensor, offset: int, values: Values) -> None:
    """No version counter moves."""
    if tensor.dtype not in FLOATING:
        present = values.copy()
        read(tensor, offset, present)
        if (present == values).all():  # Restoring a 64-bit integer from a double would round it.
            return
    if _is_direct(tensor):
        _core.write_elements(to_dlpack(tensor), offset, values)
        return
    window, offset = _window(tensor.data, offset, len(values))
    host = _host_copy(window)
    _core.write_elements(to_dlpack(host), offset, values)
    window.copy_(host)


def from_values(values: Values, like: Tensor) -> Tensor:
    """A new contiguous tensor with the shape, type and device of `like`."""
    made = torch.empty(like.shape, dtype=like.dtype, device="cpu")
    if len(values) != made.numel() * (1 + made.is_complex()):
        raise IndexError(f"{len(values)} values do not fit a tensor of shape {list(like.shape)}")
    _core.write_elements(to_dlpack(made), 0, values)
    return made.to(like.device)


def laid_out(tensor: Tensor, layout: str) -> Tensor:
    """A copy, with its history, that lies in memory as asked."""
    if layout == "contiguous" or tensor.layout is not torch.strided or tensor.is_quantized:
        return tensor.clone()
    if layout == "broadcast":
        return tensor.flatten()[0].clone().expand(tensor.shape) if tensor.numel() else tensor.clone()
    steps, offset, cells = strides_for(tensor.shape, layout)
    if tensor.dtype in FLOATING:
        block = torch.linspace(1, 2, cells, device=tensor.device).to(tensor.dtype)
    elif tensor.numel():  # The gaps hold its own values, since any others might be indices out of range.
        block = tensor.detach().flatten().repeat(3)[:cells]
    else:
        return tensor.clone()
    return block.as_strided(tensor.shape, steps, offset).detach().copy_(tensor)


def same_values(first: Tensor, second: Tensor) -> bool:
    if is_freed(first) or is_freed(second):
        return False
    first, second = dense(first.detach()), dense(second.detach())
    return first.shape == second.shape and bool(((first == second) | (first.isnan() & second.isnan())).all())


def address(tensor: Tensor) -> int:
    """Where an ordinary tensor's storage begins; 0 for any other."""
    ordinary = type(tensor) in (Tensor, torch.nn.Parameter) and tensor.layout is torch.strided
    has_memory = ordinary and not tensor.is_nested and not tensor._is_zerotensor()
    return tensor.untyped_storage().data_ptr() if has_memory else 0
