"""Watches the calls of PyTorch modules and custom functions, and keeps one of each kind."""

import enum
import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from gradgate._adapter.errors import describe
from gradgate._adapter.generators import preserved
from gradgate._adapter.replica import Replica
from gradgate._adapter.subject import class_name
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example
from gradgate._torch.instance.conversion import TorchReplica

Traits = dict[str, str]


@dataclass
class Call:
    """One call, with its arguments as they were before it. A tensor requires a gradient if it did then."""

    layer: Any  # A module, or the class of a custom function.
    example: Example
    autocast: tuple[str, torch.dtype] | None
    default_dtype: torch.dtype
    digest: str = ""  # Equal for calls of one class, configuration and shape.
    wrote_inputs: bool = False
    obstacle: str = ""  # Why it could not be copied.

    @property
    def cls(self) -> type:
        return self.layer if isinstance(self.layer, type) else type(self.layer)


def _trait(value: Any) -> str:
    """What decides how a value is treated, in words that are the same in every process."""
    if isinstance(value, Tensor):
        return "lazy" if is_lazy(value) or value.is_nested else f"{value.dtype}{list(value.shape)}"
    if isinstance(value, int | float | str | torch.dtype | enum.Enum):
        return repr(value)
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_trait, value[:64]))}]"
    if isinstance(value, dict):
        flat = (item for item in value.items() if not isinstance(item[1], dict) and isinstance(item[0], str))
        return f"{{{', '.join(f'{key}: {_trait(child)}' for key, child in flat)}}}"
    if isinstance(value, FunctionType | BuiltinFunctionType | type):
        return value.__qualname__
    return class_name(type(value))


def _setting(value: Any) -> str:
    """An object such as a model's `config` counts by its attributes."""
    plain = not isinstance(value, Tensor | torch.nn.Module) and not callable(value)
    return _trait(value) + (_trait(vars(value)) if plain and hasattr(value, "__dict__") else "")


_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {"_parameters", "_buffers"}


def _configuration(layer: Any) -> Traits:
    if isinstance(layer, type):
        return {"": class_name(layer)}
    traits = {}
    for path, module in layer.named_modules():
        traits[path] = class_name(type(module))
        for name, value in vars(module).items():
            if name not in _BOOKKEEPING:
                traits[f"{path}.{name}"] = _setting(value)
    traits["frozen"] = str([name for name, each in layer.named_parameters() if not each.requires_grad])
    return traits


def _is_real(tensor: Any) -> bool:
    """Not a stand-in of some tracer or transform."""
    if isinstance(tensor, torch.fx.Proxy):
        return False
    if not isinstance(tensor, Tensor):
        return True
    return not (
        tensor.is_meta
        or isinstance(tensor, torch._subclasses.FakeTensor)
        or torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def _autocast() -> tuple[str, torch.dtype] | None:
    enabled = (device for device in ("cpu", "cuda") if torch.is_autocast_enabled(device))
    return next(((device, torch.get_autocast_dtype(device)) for device in enabled), None)


def _copy_example(example: Example) -> Example:
    copies = {
        id(tensor): tensor.detach().clone().requires_grad_(tensor.requires_grad)
        for tensor in named_arrays(example).values()
        if isinstance(tensor, Tensor)
    }
    return Replica(copies)(example)


class Watcher:
    """Collects in `calls` the first call that returns, for each class, configuration and shape."""

    def __init__(
        self,
        wanted: Callable[[Any], bool],
        copy_layers: bool,
        places: Callable[[Any], set[str]] = lambda layer: set(),
    ) -> None:
        """`places(layer)` gives numbers that only say where a layer is, such as its index in a stack."""
        self.calls: list[Call] = []
        self._wanted, self._copy_layers, self._places = wanted, copy_layers, places
        self._seen: set[str] = set()
        self._state: dict[type, set[str]] = defaultdict(set)  # Attributes that a forward has changed.
        self._thread = threading.local()

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._thread.paused = getattr(self._thread, "paused", False), True
        try:
            yield
        finally:
            self._thread.paused = before

    @contextmanager
    def watching_modules(self) -> Iterator[None]:
        """Global hooks would not see keywords, and would change how modules run."""
        original: Any = torch.nn.Module._call_impl

        @wraps(original)
        def call(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return original(module, *args, **kwargs)
            return self.around(module, partial(original, module), args, kwargs)

        with ExitStack() as stack:
            stack.callback(setattr, torch.nn.Module, "_call_impl", original)
            torch.nn.Module._call_impl = call  # type: ignore[method-assign, assignment]
            yield

    def around(self, layer: Any, call: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        if getattr(self._thread, "paused", False) or not self._wanted(layer) or torch._C._is_tracing():
            return call(*args, **kwargs)
        example = Example(args, kwargs)
        tensors = [each for each in named_arrays(example).values() if isinstance(each, Tensor)]
        held = () if isinstance(layer, type) else layer.parameters()
        if not all(map(_is_real, (*args, *kwargs.values(), *tensors, *held))):
            return call(*args, **kwargs)
        cls = layer if isinstance(layer, type) else type(layer)
        before = _configuration(layer)
        arguments = [*map(_setting, args), _trait(kwargs), str(_autocast())]
        if self._digest(layer, cls, before, arguments) in self._seen:
            return call(*args, **kwargs)
        record = self._record(layer, example)
        versions = [(each, each._version) for each in tensors if not each.is_inference()]
        result = call(*args, **kwargs)
        record.wrote_inputs = any(each._version != version for each, version in versions)
        self._state[cls] |= {name for name, _ in before.items() ^ _configuration(layer).items()}
        record.digest = self._digest(layer, cls, before, arguments)
        if record.digest not in self._seen:
            self._seen.add(record.digest)
            self.calls.append(record)
        return result

    def _digest(self, layer: Any, cls: type, traits: Traits, arguments: list[str]) -> str:
        places, state = self._places(layer), self._state[cls]
        kept = [
            (name, trait)
            for name, trait in traits.items()
            if name not in state and not (trait in places and name.endswith(("idx", "index", "id", "number")))
        ]
        return hashlib.sha256(repr((kept, arguments)).encode(errors="replace")).hexdigest()

    def _record(self, layer: Any, example: Example) -> Call:
        record = Call(layer, Example((), {}), _autocast(), torch.get_default_dtype())
        try:
            with self.paused(), preserved(), torch.inference_mode(False):
                record.example = _copy_example(example)
                record.layer = TorchReplica()(layer) if self._copy_layers else layer
        except Exception as error:  # The program that is watched must go on.
            record.obstacle = f"it cannot be copied: {describe(error)}"
        return record
