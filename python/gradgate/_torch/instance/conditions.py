"""The conditions under which a layer's own code runs: seeded generators, full precision, promoted casts."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gradgate._adapter.generators import Stream, seeded
from gradgate._torch.devices.engines import Engine
from gradgate._torch.devices.precision import full_float32
from gradgate._torch.dispatch import unwritten
from gradgate._torch.dispatch.assertions import HostFirst, may_assert
from gradgate._torch.dispatch.draws import Draw, NarrowDraws, draw_of, unfused
from gradgate._torch.instance.conversion import widest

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
# Their second argument must be on the host, wherever the first is.
_TAKING_LENGTHS = ("_pack_padded_sequence", "tensor_split")


class _Watch(TorchFunctionMode):
    """Imposes those conditions that concern single calls of PyTorch's functions."""

    def __init__(self, conditions: "Conditions", layout: str) -> None:
        super().__init__()
        self._conditions = conditions
        self._promoted = conditions.promoted
        self._drawing = conditions.drawing(layout)
        self._layout = layout

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if func in _DIFFERENTIATING and hasattr(torch.overrides, "redispatch_function"):
            with self:  # A mode is suspended inside its handler, but the user's backward runs in there.
                return torch.overrides.redispatch_function(func, types, args, kwargs)
        promotes = self._promoted and name not in _LITERAL
        if promotes and (name in _CASTS or name == "type" or self._is_narrow(*args, *kwargs.values())):
            func, args, kwargs = self._promote(func, name, args, kwargs)
        if draw_of(func) in self._drawing:
            with unfused(name, args, kwargs), NarrowDraws(self._layout == "contiguous"):
                return func(*args, **kwargs)
        if name in unwritten.ALLOCATING and kwargs.get("out") is None:
            unwritten.allocators.add(self._conditions.code)
            return unwritten.mark_unwritten(func(*args, **kwargs))
        if self._conditions.asserts and may_assert(name):
            with HostFirst():
                return func(*args, **kwargs)
        if self._conditions.moved_lengths and name in _TAKING_LENGTHS and len(args) > 1:
            args = (args[0], args[1].cpu() if isinstance(args[1], Tensor) else args[1], *args[2:])
        return func(*args, **kwargs)

    def _is_narrow(self, *values: Any) -> bool:
        """Most calls have nothing to promote, and this is all that they pay."""
        for value in values:
            dtype = value.dtype if isinstance(value, Tensor) else value
            if type(dtype) is torch.dtype and dtype in self._promoted:
                return True
        return False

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
        if not self._is_narrow(value):
            return value
        return value.to(widest(value.dtype)) if isinstance(value, Tensor) else widest(value)


def _replayed_seed() -> int:
    """Stands in for torch.seed, which would seed from the operating system."""
    seed = int(torch.randint(2**31, (), device="cpu"))
    torch.default_generator.manual_seed(seed)
    return seed


def uncompiled() -> AbstractContextManager[Any]:
    """torch.compile would compile the promotion too, and anew for every instance."""
    if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
        stance: AbstractContextManager[Any] = torch.compiler.set_stance("force_eager")
        return stance
    return nullcontext()


@contextmanager
def _device_settings(engine: Engine | None) -> Iterator[None]:
    # Autograd has no thread for a backend that was loaded after the process's first backward.
    with torch.autograd.set_multithreading_enabled(False), engine.current() if engine else nullcontext():
        yield


@dataclass(frozen=True)
class Conditions:
    streams: list[Stream]  # The layer's own generators.
    promoted: frozenset[torch.dtype]  # Empty unless the layer was cast to float64.
    default_dtype: torch.dtype
    float32: bool  # The layer draws in float32 unaided.
    on_device: bool
    engine: Engine | None = None  # None for the reference.
    asserts: bool = False  # The device is no bundled engine, and so may assert where the CPU throws.
    moved_lengths: bool = False  # A vector of integers, which its author gave on the host, is on the device.
    code: frozenset[str] = frozenset()  # See unwritten.code_names.
    watched: bool = True

    def unwatched(self) -> "Conditions":
        """For a layer that draws nothing. Only so can it run compiled in any type and on any device."""
        return replace(self, watched=False)

    def drawing(self, layout: str) -> frozenset[Draw]:
        """The draws that would differ from those of a contiguous float32 run on the CPU."""
        if not self.watched and not self.promoted and layout == "contiguous":
            return frozenset()
        if self.on_device:
            return frozenset({Draw.PLAIN, Draw.DROPOUT, Draw.FUSED})
        if layout != "contiguous":
            return frozenset({Draw.PLAIN, Draw.DROPOUT})
        return frozenset() if self.float32 and not self.promoted else frozenset({Draw.PLAIN})

    def watches(self, layout: str) -> bool:
        """Whether gradgate sees each call of PyTorch's functions, which keeps a compiled layer eager."""
        return bool(self.drawing(layout)) or (self.watched and self.code in unwritten.allocators)

    @contextmanager
    def __call__(self, seed: int, layout: str = "contiguous", inspect: bool = False) -> Iterator[None]:
        real_seed, outer_dtype = torch.seed, torch.get_default_dtype()
        try:
            torch.seed = _replayed_seed
            torch.set_default_dtype(self.default_dtype)
            with (
                _device_settings(self.engine) if self.on_device else nullcontext(),
                full_float32(self.on_device),
                seeded(seed, self.streams),
            ):
                if inspect or self.watches(layout):
                    with uncompiled(), _Watch(self, layout):
                        yield
                else:
                    yield
        finally:
            torch.seed = real_seed
            torch.set_default_dtype(outer_dtype)
