"""Tries on the host the values that would trip an assertion in a device's kernel.

Where the CPU throws, as for an index out of range, CUDA asserts, and every later call in the process fails.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_map_only

from gradgate._torch.dispatch.interception import Interception, Operator

_ALONG_AN_AXIS = frozenset(
    {"gather", "index_select"}
    | {f"scatter{suffix}" for suffix in ("", "_add", "_reduce")}
    | {f"index_{verb}" for verb in ("add", "copy", "fill", "reduce")}
)
_FUNCTIONS = _ALONG_AN_AXIS | {
    *("embedding", "embedding_bag", "index_put", "take", "put", "take_along_dim", "one_hot"),
    *("nll_loss", "cross_entropy", "binary_cross_entropy", "__getitem", "__setitem"),
}


def may_assert(function: str) -> bool:
    """Whether the Python function of this name leads to one of the operators that are watched."""
    return function.rstrip("_") in _FUNCTIONS


def _ranges(name: str, args: tuple[Any, ...]) -> Iterator[tuple[Tensor, float, float]]:
    """The arguments that a kernel asserts on, each with a least and a greatest value that are surely safe."""
    if name in _ALONG_AN_AXIS and -args[0].ndim <= args[1] < args[0].ndim:
        yield args[2], 0, args[0].shape[args[1]] - 1
    elif name in ("embedding", "embedding_bag", "embedding_bag_forward_only", "embedding_renorm"):
        yield args[1], 0, len(args[0]) - 1
    elif name in ("take", "put"):
        yield args[1], -args[0].numel(), args[0].numel() - 1
    elif name in ("index", "index_put", "index_put_impl"):
        lengths = list(args[0].shape)
        for index in args[1]:
            is_mask = index is not None and index.dtype in (torch.bool, torch.uint8)
            if index is not None and not is_mask and lengths:
                yield index, -lengths[0], lengths[0] - 1
            del lengths[: index.ndim if is_mask else 1]
    elif name in ("nll_loss_forward", "nll_loss2d_forward") and args[0].ndim:
        yield args[1], 0, args[0].shape[min(1, args[0].ndim - 1)] - 1
    elif name == "binary_cross_entropy":
        yield from ((args[0], 0, 1), (args[1], 0, 1))


def _is_safe(name: str, args: tuple[Any, ...]) -> bool:
    for tensor, least, greatest in _ranges(name, args):
        if type(tensor) not in (Tensor, torch.nn.Parameter) or tensor.is_meta:
            continue
        values = tensor.detach().cpu()
        if name.startswith("nll_loss"):
            values = values[values != args[4]]  # ignore_index
        if not ((values >= least) & (values <= greatest)).all():
            return False
    return True


class HostFirst(Interception):
    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if args and isinstance(args[0], Tensor) and not args[0].is_cpu:
            with _disable_current_modes():
                if not _is_safe(operator.overloadpacket.__name__.strip("_"), args):
                    copies = tree_map_only(Tensor, lambda x: x.detach().to("cpu", copy=True), (args, kwargs))
                    operator(*copies[0], **copies[1])
        return operator(*args, **kwargs)
