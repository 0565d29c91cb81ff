"""The conditions under which a layer's own code runs: seeded generators, and its casts promoted."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gradgate._generators import Stream, seeded
from gradgate._torch.conversion import widest
from gradgate._torch.draws import DRAWING, DROPPING, NarrowDraws

_CASTS = {
    "float": torch.float32,
    "cfloat": torch.complex64,
    "half": torch.float16,
    "bfloat16": torch.bfloat16,
}
_LEGACY_TYPES = (torch.FloatTensor, "torch.FloatTensor")
# Functions that must see a tensor itself and not a widened copy, or that take a type to mean a bit pattern.
_LITERAL = frozenset(
    {"__get__", "__set__", "__deepcopy__", "__reduce_ex__", "data_ptr", "register_hook", "view"}
)
_WRITING = frozenset({"__setitem__", "__iadd__", "__isub__", "__imul__", "__idiv__", "__itruediv__"})
_DIFFERENTIATING = (Tensor.backward, torch.autograd.backward, torch.autograd.grad)


class _Promotion(TorchFunctionMode):
    """Replaces the `promoted` types with the widest, and narrows the draws of the `drawing` functions."""

    def __init__(self, promoted: frozenset[torch.dtype], drawing: frozenset[str]) -> None:
        super().__init__()
        self._promoted = promoted
        self._drawing = drawing

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if func in _DIFFERENTIATING and hasattr(torch.overrides, "redispatch_function"):
            with self:  # A mode is suspended inside its handler, but the user's backward runs in there.
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        if self._promoted and name not in _LITERAL:
            func, args, kwargs = self._promote(func, name, args, kwargs)
        if name in self._drawing:
            with NarrowDraws():
                return func(*args, **kwargs)
        return func(*args, **kwargs)

    def _promote(
        self, func: Callable[..., Any], name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]:
        if _CASTS.get(name) in self._promoted:
            return Tensor.to, (*args, widest(_CASTS[name])), kwargs
        if name == "type" and len(args) > 1 and args[1] in _LEGACY_TYPES:
            return Tensor.to, (args[0], torch.float64), {}
        written = int(name in _WRITING or (name.endswith("_") and not name.endswith("__")))
        args = (*args[:written], *map(self._widen, args[written:]))
        return (
            func,
            args,
            {key: value if key == "out" else self._widen(value) for key, value in kwargs.items()},
        )

    def _widen(self, value: Any) -> Any:
        """Tensors too, because globals and torch.from_numpy are out of reach of the cast after building."""
        if isinstance(value, Tensor):
            return value.to(widest(value.dtype)) if value.dtype in self._promoted else value
        return widest(value) if type(value) is torch.dtype and value in self._promoted else value


def _replayed_seed() -> int:
    """Stands in for torch.seed, which would seed from the operating system."""
    seed = int(torch.randint(2**31, (), device="cpu"))
    torch.default_generator.manual_seed(seed)
    return seed


@dataclass(frozen=True)
class Scope:
    streams: list[Stream]  # The layer's own generators.
    promoted: frozenset[torch.dtype]  # Empty unless the layer was cast to float64.
    default_dtype: torch.dtype
    float32: bool  # The layer draws in float32 unaided.
    on_device: bool

    @contextmanager
    def __call__(self, seed: int, layout: str = "contiguous") -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(seeded(seed, self.streams))
            stack.callback(setattr, torch, "seed", torch.seed)
            torch.seed = _replayed_seed
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(self.default_dtype)
            displaced = self.on_device or layout != "contiguous"
            if self.promoted or displaced or not self.float32:
                if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
                    stack.enter_context(torch.compiler.set_stance("force_eager"))
                stack.enter_context(_Promotion(self.promoted, DRAWING | DROPPING if displaced else DRAWING))
            yield
