"""Random draws that are the same in every precision, layout and device: made in float32, on the CPU.

An operator draws if PyTorch tags it `nondeterministic_seeded`.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import IntEnum
from functools import cache
from types import FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.nn import attention

from gradgate._case import tree
from gradgate._torch.dispatch.interception import Interception, Operator


class Draw(IntEnum):
    """What changes the numbers that a function draws on the CPU."""

    NONE = 0
    DROPOUT = 1  # The layout of its input, and the device.
    PLAIN = 2  # The precision too.
    FUSED = 3  # Only the device: attention and recurrences drop from tensors of their own making.


# Their results are smooth in their arguments, which must keep their precision. They draw in float64 anyway.
_SMOOTH = ("_standard_gamma", "_sample_dirichlet", "rrelu")


@cache
def _draw_of_operator(operator: Operator) -> Draw:
    if torch.Tag.nondeterministic_seeded not in operator.tags or operator.namespace != "aten":
        return Draw.NONE
    if any(argument.name in ("dropout", "dropout_p") for argument in operator._schema.arguments):
        return Draw.FUSED
    return Draw.DROPOUT if "dropout" in operator.name() else Draw.PLAIN


@cache
def _draw_named(name: str) -> Draw:
    packet = getattr(torch.ops.aten, name.partition(".")[0], None)
    if not isinstance(packet, torch._ops.OpOverloadPacket):
        return Draw.NONE
    return max((_draw_of_operator(getattr(packet, each)) for each in packet.overloads()), default=Draw.NONE)


@cache
def _draw_inside(function: FunctionType) -> Draw:
    """One that dispatches on a flag holds the functions that do the work in its closure."""
    bodies = [function, *(each for each in tree.captures(function).values() if type(each) is FunctionType)]
    return max((_draw_named(name) for body in bodies for name in body.__code__.co_names), default=Draw.NONE)


def draw_of(function: Any) -> Draw:
    """For a function of PyTorch's. Intercepting operators is slow, so only those that draw pay for it."""
    if type(function) is FunctionType:
        return _draw_inside(function)
    return _draw_named(getattr(function, "__name__", ""))


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """torch.backends.cudnn.flags would also reset the precision."""
    before = torch.backends.cudnn.enabled
    torch._C._set_cudnn_enabled(False)
    try:
        yield
    finally:
        torch._C._set_cudnn_enabled(before)


def unfused(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> AbstractContextManager[Any]:
    """Avoids a device's fused kernel where it cannot be compared with the CPU, and only there.

    Fused attention and cuDNN's recurrences draw their dropout inside, and the latter have no backward in
    eval mode.
    """
    if name in ("lstm", "gru", "rnn_tanh", "rnn_relu") and torch.backends.cudnn.is_acceptable(args[0]):
        dropout, training = args[6:8] if isinstance(args[1], Tensor) and args[1].dim() == 1 else args[5:7]
        if dropout > 0 if training else torch.is_grad_enabled():
            return _without_cudnn()
    if name in ("multi_head_attention_forward", "scaled_dot_product_attention"):
        place = 4 if name == "scaled_dot_product_attention" else 10
        dropout = args[place] if len(args) > place else kwargs.get("dropout_p", 0)
        if dropout > 0 and kwargs.get("training", True):
            return attention.sdpa_kernel(attention.SDPBackend.MATH)
    return nullcontext()


def _narrowed(dtype: torch.dtype) -> torch.dtype:
    return torch.complex64 if dtype.is_complex else torch.float32 if dtype.is_floating_point else dtype


class NarrowDraws(Interception):
    busy = False  # A draw is being made, so what crosses to and from the host is not the layer's doing.

    def __init__(self, in_memory_order: bool) -> None:
        """The CPU lays its draws down in memory order. By index, they do not follow the inputs' layout."""
        super().__init__()
        self._format = torch.preserve_format if in_memory_order else torch.contiguous_format

    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator.overloadpacket.__name__
        if name == "native_dropout" and args[2] is not False and args[1] < 1:
            mask = torch.empty_like(args[0], dtype=torch.bool)
            kept = self._on_host(torch.ops.aten.bernoulli_.float, (mask, 1 - args[1]), {})
            return args[0] * kept / (1 - args[1]), kept
        if _draw_of_operator(operator) is not Draw.PLAIN or not self._can_move(*args, *kwargs.values()):
            return operator(*args, **kwargs)
        if name.startswith("rrelu") and not any(each is True for each in args):  # Not in training.
            return operator(*args, **kwargs)
        if name == "normal" and "out" not in kwargs and any(isinstance(each, Tensor) for each in args):
            mean, spread = args[0], args[1] if len(args) > 1 else 1.0
            noise = torch.empty_like(mean + spread)
            return mean + spread * self._on_host(torch.ops.aten.normal_.default, (noise,), kwargs)
        return self._on_host(operator, args, kwargs)

    @staticmethod
    def _can_move(*values: Any) -> bool:
        for value in values:
            if isinstance(value, Tensor) and (value.is_nested or value.is_meta):
                return False
            if isinstance(value, torch.Generator) and value.device.type != "cpu":
                return False
        return torch.device("meta") not in [value for value in values if isinstance(value, torch.device)]

    def _on_host(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        default = torch.get_default_dtype()
        try:
            NarrowDraws.busy = True
            torch.set_default_dtype(torch.float32)
            return self._draw(operator, args, kwargs, default)
        finally:
            torch.set_default_dtype(default)
            NarrowDraws.busy = False

    def _draw(
        self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], default: torch.dtype
    ) -> Any:
        name, schema = operator.overloadpacket.__name__, operator._schema.arguments
        smooth = name.startswith(_SMOOTH)
        given = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
        written = {each.name for each in schema if each.alias_info and each.alias_info.is_write}

        def on_host(key: str, value: Any) -> Any:
            if isinstance(value, torch.dtype):
                return _narrowed(value)
            if not isinstance(value, Tensor):
                return torch.device("cpu") if isinstance(value, torch.device) else value
            dtype = value.dtype if smooth and value.dtype is torch.float64 else _narrowed(value.dtype)
            if not smooth and (key in written or (key == "self" and name.endswith("_like"))):
                return torch.empty_like(value, dtype=dtype, device="cpu", memory_format=self._format)
            return value.to("cpu", dtype, copy=True, memory_format=self._format)

        hosts = {key: on_host(key, value) for key, value in given.items()}
        drawn = operator(*list(hosts.values())[: len(args)], **{key: hosts[key] for key in kwargs})
        result = None
        for key in written & given.keys():
            if given[key].shape != hosts[key].shape:
                given[key].resize_(hosts[key].shape)
            given[key].copy_(hosts[key])
            result = given[key] if drawn is hosts[key] else result
        if result is not None:
            return result
        model = next((value for value in given.values() if isinstance(value, Tensor)), None)
        device = given.get("device") or ("cpu" if model is None else model.device)
        dtype = given.get("dtype") or (default if model is None else model.dtype)

        def placed(tensor: Tensor) -> Tensor:
            tensor = tensor.to(device, dtype if tensor.dtype is _narrowed(dtype) else tensor.dtype)
            if name in ("rand", "rand_like") and tensor.element_size() == 2:
                tensor.clamp_(max=1 - torch.finfo(tensor.dtype).eps / 2)  # Rounding must not reach 1.
            return tensor

        return tuple(map(placed, drawn)) if isinstance(drawn, tuple) else placed(drawn)
