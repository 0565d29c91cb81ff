"""Random draws that are the same in every precision, layout and device: made in float32, on the CPU."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn import attention

from gradgate._torch.dispatch.interception import Interception, Operator

_FILLS = {"uniform_", "normal_", "bernoulli_", "exponential_", "cauchy_", "log_normal_", "geometric_"}
_FACTORIES = {"rand": "uniform_", "randn": "normal_", "rand_like": "uniform_", "randn_like": "normal_"}

# The Python functions that lead to those operators. Intercepting operators is slow, so only these pay for it.
DRAWING = frozenset(
    _FILLS
    | _FACTORIES.keys()
    | {"bernoulli", "normal", "multinomial", "poisson", "binomial", "gumbel_softmax", "kaiming_uniform_"}
    | {f"fractional_max_pool{axes}d{suffix}" for axes in (2, 3) for suffix in ("", "_with_indices")}
)
# On the CPU these draw the same masks in every precision, but not in every layout.
DROPPING = frozenset(
    {"dropout", "dropout_", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout"}
)
# These drop from tensors of their own making, so only another device changes their masks.
ATTENDING = frozenset({"multi_head_attention_forward", "scaled_dot_product_attention"})
RECURRING = frozenset({"lstm", "gru", "rnn_tanh", "rnn_relu"})


def unfused(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> AbstractContextManager[Any]:
    """Avoids a device's fused kernel where it cannot be compared with the CPU, and only there.

    Fused attention and cuDNN's recurrences draw their dropout inside, and the latter have no backward in
    eval mode.
    """
    if name in RECURRING and torch.backends.cudnn.is_acceptable(args[0]):
        dropout, training = args[6:8] if isinstance(args[1], Tensor) and args[1].dim() == 1 else args[5:7]
        if dropout > 0 if training else torch.is_grad_enabled():
            return torch.backends.cudnn.flags(enabled=False, allow_tf32=False)
    if name in ATTENDING:
        place = 4 if name == "scaled_dot_product_attention" else 10
        dropout = args[place] if len(args) > place else kwargs.get("dropout_p", 0)
        if dropout > 0 and kwargs.get("training", True):
            return attention.sdpa_kernel(attention.SDPBackend.MATH)
    return nullcontext()


def _narrow(value: Any) -> Any:
    return value.to("cpu", torch.float32) if isinstance(value, Tensor) else value


class NarrowDraws(Interception):
    def __init__(self, in_memory_order: bool) -> None:
        """The CPU lays its draws down in memory order. By index, they do not follow the inputs' layout."""
        super().__init__()
        self._format = torch.preserve_format if in_memory_order else torch.contiguous_format

    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator.overloadpacket.__name__
        generator = kwargs.get("generator")
        if "out" in kwargs or (generator is not None and generator.device.type != "cpu"):
            return operator(*args, **kwargs)
        if name in _FILLS:
            return self._fill(args[0], name, *args[1:], **kwargs)
        if name in _FACTORIES:
            return self._make(name, *args, **kwargs)
        if name == "normal":
            return self._normal(args[0], args[1] if len(args) > 1 else 1.0, *args[2:], **kwargs)
        if name == "bernoulli":
            return self._fill(torch.empty_like(args[0]), "bernoulli_", args[-1], **kwargs)
        if name == "multinomial":
            return operator(_narrow(args[0]), *args[1:], **kwargs).to(args[0].device)
        if name in ("poisson", "binomial"):
            return operator(*map(_narrow, args), **kwargs).to(args[0])
        if name == "native_dropout" and args[2] is not False and args[1] < 1:
            kept = self._fill(torch.empty_like(args[0], dtype=torch.bool), "bernoulli_", 1 - args[1])
            return args[0] * kept / (1 - args[1]), kept
        return operator(*args, **kwargs)

    def _fill(self, target: Tensor, method: str, *args: Any, **kwargs: Any) -> Tensor:
        dtype = torch.complex64 if target.is_complex() else torch.float32
        drawn = torch.empty_like(target, dtype=dtype, device="cpu", memory_format=self._format)
        getattr(drawn, method)(*map(_narrow, args), **kwargs)
        return target.copy_(drawn)

    def _make(self, name: str, model: Any, generator: Any = None, **options: Any) -> Tensor:
        made = torch.empty_like(model, **options) if name.endswith("_like") else torch.empty(model, **options)
        self._fill(made, _FACTORIES[name], generator=generator)
        if _FACTORIES[name] == "uniform_" and made.element_size() == 2:
            made.clamp_(max=1 - torch.finfo(made.dtype).eps / 2)  # Rounding must not reach 1.
        return made

    def _normal(
        self, mean: Any, spread: Any, size: Any = None, generator: Any = None, **options: Any
    ) -> Tensor:
        if size is None:
            result: Tensor = mean + spread * self._make("randn_like", mean + spread, generator)
            return result
        return self._fill(torch.empty(size, **options), "normal_", mean, spread, generator=generator)
