"""Watches the calls of PyTorch modules and custom functions, and keeps one of each kind."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

import torch
from torch import Tensor

from gradgate._adapter.errors import describe
from gradgate._adapter.generators import preserved
from gradgate._adapter.replica import Replica
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example
from gradgate._library.shelf import Shelf
from gradgate._library.traits import Traits, argument_traits, configuration
from gradgate._torch.instance.conversion import TorchReplica


@dataclass
class Call:
    """One call, with its arguments as they were before it. A tensor requires a gradient if it did then."""

    layer: Any  # A module, or the class of a custom function.
    example: Example
    autocast: tuple[str, torch.dtype] | None
    default_dtype: torch.dtype
    name: str = ""
    digest: str = ""  # Equal for calls of one name, class, configuration and shape, within one process.
    wrote_inputs: bool = False
    obstacle: str = ""  # Why it could not be copied.
    unshelve: Callable[[], None] = field(default=lambda: None)  # Must be called before the copies are used.

    @property
    def cls(self) -> type:
        return self.layer if isinstance(self.layer, type) else type(self.layer)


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


def _copy_example(example: Example) -> tuple[Example, list[Tensor]]:
    copies = {
        id(tensor): tensor.detach().clone().requires_grad_(tensor.requires_grad)
        for tensor in named_arrays(example).values()
        if isinstance(tensor, Tensor)
    }
    return Replica(copies)(example), list(copies.values())


class Watcher:
    """Collects in `calls` the first call that returns, for each name, class, configuration and shape."""

    def __init__(
        self,
        wanted: Callable[[Any], bool],
        *,
        shelf: Shelf | None = None,
        name: Callable[[Any, Example, object], str] = lambda layer, example, autocast: "",
        places: Callable[[Any], set[str]] = lambda layer: set(),
    ) -> None:
        """With a `shelf`, each layer is copied as it was before the call, and the copies wait there.

        `places(layer)` gives numbers that only say where a layer is, such as its index in a stack.
        """
        self.calls: list[Call] = []
        self._wanted, self._shelf, self._name, self._places = wanted, shelf, name, places
        self._seen: set[str] = set()
        self._state: dict[type, set[str]] = defaultdict(set)  # Attributes that a forward has changed.
        self._thread = threading.local()

    def forget(self, call: Call) -> None:
        """The next call of its kind is collected too."""
        self._seen.discard(call.digest)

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
        try:
            name, before = self._name(layer, example, _autocast()), configuration(layer)
            arguments: list[Any] = [
                name,
                argument_traits(args, kwargs),
                _autocast(),
                getattr(layer, "training", None),
            ]
        except Exception:  # An object that cannot be read equals no other.
            name, before, arguments = cls.__qualname__, {}, [id(layer)]
        if self._digest(layer, cls, before, arguments) in self._seen:
            return call(*args, **kwargs)
        record, copies = self._record(layer, example)
        versions = [(each, each._version) for each in tensors if not each.is_inference()]
        result = call(*args, **kwargs)
        record.name, record.wrote_inputs = name, any(each._version != version for each, version in versions)
        if before:
            self._state[cls] |= {place for place, _ in before.items() ^ configuration(layer).items()}
        record.digest = self._digest(layer, cls, before, arguments)
        if record.digest not in self._seen:
            self._seen.add(record.digest)
            self.calls.append(record)
            if self._shelf:
                with torch.utils._python_dispatch._disable_current_modes():
                    record.unshelve = self._shelf.put(copies)
        return result

    def _digest(self, layer: Any, cls: type, traits: Traits, arguments: list[Any]) -> str:
        places, state = self._places(layer), self._state[cls]
        kept = [
            (name, trait)
            for name, trait in traits.items()
            if name not in state and not (trait in places and name.endswith(("idx", "index", "id", "number")))
        ]
        return hashlib.sha256(repr((kept, arguments)).encode(errors="replace")).hexdigest()

    def _record(self, layer: Any, example: Example) -> tuple[Call, list[Any]]:
        """With all that was copied for it."""
        record = Call(layer, Example((), {}), _autocast(), torch.get_default_dtype())
        replica = TorchReplica()
        try:
            with self.paused(), preserved(), torch.inference_mode(False):
                record.example, inputs = _copy_example(example)
                record.layer = replica(layer) if self._shelf else layer
        except Exception as error:  # The program that is watched must go on.
            record.obstacle = f"it cannot be copied: {describe(error)}"
            return record, []
        return record, [*inputs, *(copy for key, copy in replica.memo.items() if id(copy) != key)]
