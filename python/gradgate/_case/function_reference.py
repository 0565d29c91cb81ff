"""A plain function as the reference of a plugin's case or of a manifest, which gives it its tensors."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, cast

import numpy

from gradgate import _core
from gradgate._adapter.errors import CaseError
from gradgate._adapter.subject import Subject
from gradgate._case.cases import Builder, make_case
from gradgate._case.layer import Layer, layer
from gradgate._case.oracle import ForwardOnly
from gradgate._case.parameters import parameters_of

_SUPPLIED = ("training", "show")  # Parameters that gradgate fills in itself.


class TensorSpec(NamedTuple):
    name: str
    shape: Sequence[int]
    floating: bool
    is_input: bool


def _signature(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter] | None:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return None  # A built-in one, such as torch.square.


def takes_tensors(function: Callable[..., Any]) -> bool:
    """Each parameter of a case function has a default."""
    listed = _signature(function)
    return listed is None or any(each.default is each.empty for each in listed.values())


class _Call:
    """Passes each tensor to the parameter of its name, and the inputs that are left over by position."""

    def __init__(self, name: str, function: Callable[..., Any], tensors: Sequence[TensorSpec]) -> None:
        self._name, self._function = name, function
        self._parameters = parameters_of(function)
        keywords = {each.name: each.name.replace(".", "_") for each in tensors}
        self._keywords = {name: key for name, key in keywords.items() if key in self._parameters}
        self._left = [each for each in tensors if each.name not in self._keywords]
        listed = _signature(function) or {}
        self._takes_any = any(each.kind is each.VAR_KEYWORD for each in listed.values())
        self._required = [key for key in self._parameters if listed[key].default is inspect.Parameter.empty]
        self.settings = [key for key in self._parameters if key not in (*keywords.values(), *_SUPPLIED)]

    def __call__(self, tensors: Mapping[str, Any], given: Mapping[str, Any]) -> Any:
        keywords = {key: tensors[name] for name, key in self._keywords.items()}
        keywords |= {key: value for key, value in given.items() if key in self._parameters}
        if not self._parameters and not self._takes_any:
            return self._function(*(tensors[each.name] for each in self._left if each.is_input))
        inputs = [each.name for each in self._left if each.is_input]
        required = [key for key in self._required if key not in keywords]
        if len(required) > len(inputs):
            raise CaseError(
                f"the reference {self._name} takes {', '.join(required)}, and the case has only the tensors "
                f"{', '.join(tensors)}"
            )
        placed = dict(zip(inputs, required, strict=False))
        keywords |= {key: tensors[name] for name, key in placed.items()}
        if self._takes_any:
            keywords |= {each.name: tensors[each.name] for each in self._left if each.name not in placed}
        return self._function(**keywords)


@cache
def _module_class() -> Any:
    import torch

    class Function(torch.nn.Module):
        """A module, so that it has a mode, and a submodule for each intermediate result that it shows."""

        def __init__(self, call: _Call, settings: Mapping[str, Any]) -> None:
            super().__init__()
            self.call, self.settings = call, settings

        def show(self, name: str, tensor: Any) -> Any:
            return cast(torch.nn.Module, self._modules.setdefault(name, torch.nn.Identity()))(tensor)

        def forward(self, /, **tensors: Any) -> Any:
            return self.call(tensors, {**self.settings, "training": self.training, "show": self.show})

    return Function


def _torch_layer(call: _Call, tensors: Sequence[TensorSpec], settings: Mapping[str, Any]) -> Layer:
    import torch

    zeros = {
        each.name: torch.zeros(each.shape, dtype=torch.float64 if each.floating else torch.int64)
        for each in tensors
    }
    return layer(_module_class()(call, settings), **zeros)


def _numpy_layer(call: _Call, tensors: Sequence[TensorSpec], settings: Mapping[str, Any]) -> Layer:
    def forward(**given: Any) -> Any:
        return call(given, {**settings, "show": lambda name, array: array})

    zeros = {each.name: numpy.zeros(each.shape, float if each.floating else int) for each in tensors}
    return layer(forward, **zeros).backward(lambda *args, **kwargs: None)


class _ForwardOnlyBuilder(Builder):
    def __call__(self, build: _core.Build) -> Subject:
        return cast(Subject, ForwardOnly(cast(Subject, super().__call__(build))))


class FunctionReference:
    """With PyTorch the function has gradients too. Any other gets NumPy arrays, and only a forward."""

    def __init__(self, name: str, function: Callable[..., Any], uses_torch: bool) -> None:
        self.name, self._function, self._uses_torch = name, function, uses_torch

    def __call__(self, described: Sequence[tuple[str, Sequence[int], bool, bool]]) -> _core.Case:
        tensors = [TensorSpec(*each) for each in described]
        call = _Call(self.name, self._function, tensors)
        make = _torch_layer if self._uses_torch else _numpy_layer
        kind = Builder if self._uses_torch else _ForwardOnlyBuilder
        builder = kind(lambda **settings: make(call, tensors, settings), shares_state=False)
        builder.parameters = call.settings
        return make_case(self.name, builder)
