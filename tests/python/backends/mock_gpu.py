"""The device `gpu`: host memory and right kernels, with CUDA's manners.

- An index out of range, or a probability outside [0, 1], trips an assertion, and every later call fails.
- Float32 products round their operands to TF32 if `torch.backends.cuda.matmul.fp32_precision` says so.
- Its random numbers are not the CPU's.
"""

from contextlib import nullcontext
from functools import partial

import torch
from gradgate._torch.dispatch import fallbacks
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("gpu")
aten, CPU = torch.ops.aten, torch._C.DispatchKey.CPU
sticky = []


def fault(words):
    sticky.append(f"CUDA error: {words}")
    raise RuntimeError(sticky[0])


def borrowed(owner, device):
    storage = torch._C._construct_storage_from_data_pointer(owner.data_ptr(), device, owner.nbytes())
    storage.owner = owner
    return storage


def restored(storage, location):
    return borrowed(storage, torch.device(location)) if location.startswith("gpu") else None


def point(tensor, source):
    """Makes `tensor` show the memory of `source`, which is on the other device."""
    storage = borrowed(source.untyped_storage(), tensor.device)
    place = (source.storage_offset(), source.shape, source.stride())
    return aten.set_.source_Storage_storage_offset._op_dk(CPU, tensor, storage, *place)


def to_host(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not (isinstance(value, torch.Tensor) and value.device.type == "gpu"):
        return value
    if sticky:
        raise RuntimeError(sticky[0])
    host = torch.empty(value.shape, dtype=value.dtype)
    return point(host, value) if value.numel() else host


def tf32(x):
    return ((x.contiguous().view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def on_host(operator, *args, **kwargs):
    hosts = tree_map(to_host, (args, kwargs))
    given = dict(zip(map(id, tree_leaves(hosts)), tree_leaves((args, kwargs)), strict=True))
    arguments = list(hosts[0])
    is_product = operator.overloadpacket in (aten.mm, aten.addmm, aten.bmm)
    if (
        is_product
        and arguments[0].dtype is torch.float32
        and torch.backends.cuda.matmul.fp32_precision == "tf32"
    ):
        arguments[-2:] = map(tf32, arguments[-2:])
    if torch.Tag.nondeterministic_seeded in operator.tags:
        torch.rand(1)

    def back(result):
        if not isinstance(result, torch.Tensor):
            return result
        if id(result) not in given:
            return point(torch._C._acc.create_empty_tensor((0,), result.dtype), result)
        target = given[id(result)]
        return target if target.shape == result.shape else point(target, result)

    try:
        return tree_map(back, operator(*arguments, **hosts[1]))
    except (IndexError, RuntimeError) as error:
        if any(
            words in str(error)
            for words in ("between 0 and 1", "out of range in self", "out of bounds", "nonzero value")
        ):
            fault("device-side assert triggered")
        raise


def copy(source, target, non_blocking=False):
    to_host(target).copy_(to_host(source))
    return target


kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")
kernels.impl("_copy_from", copy)
for operator in (aten.empty.memory_format, aten.empty_strided.default, aten._local_scalar_dense.default):
    kernels.impl(operator, partial(on_host, operator))
views = (aten.as_strided, aten.view, aten._reshape_alias, aten.unfold)
rebindings = (aten.set_.source_Storage, aten.set_.source_Storage_storage_offset, aten.set_.source_Tensor)
for operator in (*(view.default for view in views), *rebindings):
    kernels.impl(operator, partial(operator._op_dk, CPU))
others = torch.library.Library("_", "IMPL")
others.fallback(on_host, "PrivateUse1")
torch.serialization.register_package(0, lambda storage: None, restored)

# As on CUDA, nothing counts as a fallback.
fallbacks.profiled = lambda kind, found: nullcontext()
