"""Watches one forward for the types that it computes in, and for what its author wrote by hand."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.overrides import TorchFunctionMode

from gradgate._adapter.errors import mark_no_derivative
from gradgate._adapter.subject import Traits
from gradgate._torch.dispatch.draws import Draw, draw_of
from gradgate._torch.instance import memory
from gradgate._torch.instance.conditions import uncompiled

_BY_WIDTH = ["float64", "float32", "float16", "bfloat16"]
_BUILT_IN = frozenset(
    {"aten", "prim", "prims", "profiler", "c10d", "_c10d_functional", "quantized", "mkldnn"}
)
_MACHINERY = (str(Path(torch.__file__).parent), str(Path(__file__).parents[2]))


def is_custom_operator(function: object) -> bool:
    name = getattr(function, "_qualified_op_name", None) or getattr(function, "_name", "")
    registered = isinstance(function, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
    return registered and str(name).partition("::")[0] not in _BUILT_IN


def _cuts_the_tape(function: Any, args: tuple[Any, ...]) -> bool:
    is_data = getattr(function, "__self__", None) is vars(torch._C.TensorBase)["data"] and len(args) == 1
    cuts = is_data or function in (Tensor.detach, torch.detach)
    return cuts and torch.is_grad_enabled() and args[0].requires_grad


def _runs(function: Any, args: tuple[Any, ...], kwargs: Any, with_gradients: bool) -> bool:
    """On copies of the arguments, so that their history cannot be at fault."""

    def copy(x: Tensor) -> Tensor:
        return x.detach().requires_grad_(with_gradients and x.requires_grad).clone()

    try:
        args, kwargs = torch.utils._pytree.tree_map_only(Tensor, copy, (args, kwargs or {}))
        function(*args, **kwargs)
    except Exception:
        return False
    return True


def _place() -> str:
    frame: Any = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_MACHINERY):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


@cache
def _compile_wrapper() -> CodeType:
    """The code through which every compiled function is called. Its name differs between versions."""
    return torch.compile(lambda: None, backend="eager").__code__


def _is_autocast(device: str) -> bool:
    return bool(torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device))


def _is_under_compile() -> bool:
    if (dynamo := sys.modules.get("torch._dynamo.eval_frame")) is None:
        return False
    return any(
        frame.f_globals is vars(dynamo) and frame.f_code is _compile_wrapper()
        for frame, _ in traceback.walk_stack(None)
    )


class Undetached(TorchFunctionMode):
    """Leaves every detach out."""

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        return args[0].clone() if _cuts_the_tape(func, args) else func(*args, **(kwargs or {}))


class Inspector(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self._traits = Traits()
        self.draws: set[Draw] = set()  # Of the functions that were called.
        self.compiled = False  # Some were meant to run under torch.compile.
        self.operator_calls: list[tuple[Any, tuple[Any, ...], dict[str, Any]]] = []

    @contextmanager
    def watching(self) -> Iterator[None]:
        with uncompiled(), self:
            yield

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        traits = self._traits
        self.draws.add(draw_of(func))
        self.compiled = self.compiled or _is_under_compile()
        if is_custom_operator(func):
            copied = torch.utils._pytree.tree_map_only(
                Tensor, lambda x: x.detach().clone(), (args, kwargs or {})
            )
            self.operator_calls.append((func, *copied))
        if _cuts_the_tape(func, args) and _place() not in traits.detaches:
            traits.detaches.append(_place())
        try:
            result = func(*args, **(kwargs or {}))
        except RuntimeError as error:
            if not _runs(func, args, kwargs, with_gradients=True) and _runs(
                func, args, kwargs, with_gradients=False
            ):
                mark_no_derivative(error)
            raise
        if isinstance(result, Tensor) and result.dtype in memory.FLOATING:
            traits.narrowest = max(traits.narrowest, memory.FLOATING[result.dtype], key=_BY_WIDTH.index)
            if _is_autocast(result.device.type):
                traits.granted = max(traits.granted, memory.FLOATING[result.dtype], key=_BY_WIDTH.index)
        return result

    def traits(self, functions: Iterable[Any]) -> Traits:
        """`functions` are the custom autograd Functions on the forward's tape."""
        own = [each for each in functions if not each.__module__.startswith("torch.")]
        self._traits.automatic_backward = not own and not self.operator_calls
        self._traits.tangent_rule = any(each.jvp is not Function.jvp for each in own)
        self._traits.batching_rule = any(each.vmap is not Function.vmap for each in own)
        for operator, _, _ in self.operator_calls:
            name = getattr(operator, "_qualified_op_name", None) or operator._name
            self._traits.custom_operator = True
            self._traits.batching_rule |= torch._C._dispatch_has_kernel_for_dispatch_key(
                name, "FuncTorchBatched"
            )
        return self._traits
