"""The device `toy`: a PrivateUse1 backend over host memory, in which two kernels have planted faults.

Its `tanh` is right, its `sigmoid_backward` is a tenth too large, its `floor` rounds towards zero, and every
other operator falls back.
"""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("toy")
aten = torch.ops.aten
CPU = torch._C.DispatchKey.CPU


def is_toy(value):
    return isinstance(value, torch.Tensor) and value.device.type == "toy"


def point(tensor, source):
    """Makes `tensor` show the memory of `source`, which is on the other device."""
    owner = source.untyped_storage()
    storage = torch._C._construct_storage_from_data_pointer(owner.data_ptr(), tensor.device, owner.nbytes())
    storage.owner = owner
    place = (source.storage_offset(), source.shape, source.stride())
    return aten.set_.source_Storage_storage_offset._op_dk(CPU, tensor, storage, *place)


def to_toy(host):
    return point(torch._C._acc.create_empty_tensor((0,), host.dtype), host)


def to_host(value):
    """Shares the memory."""
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if not is_toy(value):
        return value
    host = torch.empty(value.shape, dtype=value.dtype)
    if value.numel():  # An empty one may be there to be resized.
        point(host, value)
    torch._C._set_conj(host, value.is_conj())
    torch._C._set_neg(host, value.is_neg())
    return host


def on_host(function, *args, **kwargs):
    hosts = tree_map(to_host, (args, kwargs))
    given = dict(zip(map(id, tree_leaves(hosts)), tree_leaves((args, kwargs)), strict=True))

    def back(result):
        if not isinstance(result, torch.Tensor):
            return result
        if id(result) not in given:
            return to_toy(result)
        target = given[id(result)]
        return target if target.shape == result.shape else point(target, result)

    return tree_map(back, function(*hosts[0], **hosts[1]))


def kernel(function):
    return partial(on_host, function)


def copy(source, target, non_blocking=False):
    to_host(target).copy_(to_host(source))
    return target


kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")
kernels.impl("empty.memory_format", kernel(aten.empty.memory_format))
kernels.impl("empty_strided", kernel(aten.empty_strided.default))
kernels.impl("_copy_from", copy)
kernels.impl("_local_scalar_dense", kernel(aten._local_scalar_dense.default))
views = (
    aten.as_strided,
    aten.view,
    aten._reshape_alias,
    aten.unfold,
    aten.view_as_real,
    aten.view_as_complex,
)
rebindings = (aten.set_.source_Storage, aten.set_.source_Storage_storage_offset, aten.set_.source_Tensor)
for operator in (*(view.default for view in views), *rebindings):
    kernels.impl(operator, partial(operator._op_dk, CPU))

kernels.impl("tanh", kernel(torch.tanh))
kernels.impl("floor", kernel(torch.trunc))
kernels.impl("sigmoid_backward", kernel(lambda upstream, y: 1.1 * upstream * y * (1 - y)))

others = torch.library.Library("_", "IMPL")
others.fallback(on_host, "PrivateUse1")
