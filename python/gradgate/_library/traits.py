"""Tells whether two calls of a layer would run the same code, so that one check can serve both."""

import enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

from gradgate._adapter.subject import class_name
from gradgate._case import tree

# What each place holds, such as ".act.keywords.cut": "True". It is only compared within one process.
Traits = dict[str, str]

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_BOOKKEEPING = frozenset(vars(torch.nn.Module())) - {"_parameters", "_buffers", "_modules"}
_DEEPEST = 8  # Beyond it an object equals only itself.
_LARGEST_SWITCH = 16


def is_atom(value: object) -> bool:
    return type(value) in tree.ATOMS or isinstance(
        value, int | float | str | torch.dtype | torch.device | enum.Enum
    )


def layout_of(tensor: Tensor) -> str:
    return "lazy" if is_lazy(tensor) or tensor.is_nested else f"{tensor.dtype}{list(tensor.shape)}"


def _class(cls: type) -> str:
    """A function may make several classes of one name."""
    return class_name(cls) + (f" {id(cls)}" if "<locals>" in cls.__qualname__ else "")


def _parts(value: Any) -> dict[Any, Any]:
    if isinstance(value, torch.nn.Module):
        hooks = {name: list(vars(value)[name].values()) for name in _HOOKS if vars(value).get(name)}
        return {name: each for name, each in vars(value).items() if name not in _BOOKKEEPING} | hooks
    if isinstance(value, FunctionType):
        return tree.captures(value) | {"defaults": value.__defaults__, "keywords": value.__kwdefaults__}
    if isinstance(value, MethodType):
        return {"function": value.__func__, "self": value.__self__}
    if isinstance(value, BuiltinFunctionType):
        return {"self": value.__self__}
    if isinstance(value, partial):
        return {"function": value.func, "arguments": value.args, "keywords": value.keywords}
    if isinstance(value, dict):
        return {key if is_atom(key) else place: each for place, (key, each) in enumerate(value.items())}
    if isinstance(value, tuple | list | set | frozenset):
        return dict(enumerate(value))
    return {} if isinstance(value, tree.SINGLETONS) else tree.attributes(value)


class _Reader:
    def __init__(self, arguments: bool) -> None:
        self.traits: Traits = {}
        self._arguments = arguments
        self._seen: dict[int, tuple[str, object]] = {}  # Keeps each alive, so that no id is reused.

    def read(self, path: str, value: Any, depth: int = 0) -> None:
        if is_atom(value) or (type(value) in (tuple, list, set, frozenset) and all(map(is_atom, value))):
            self.traits[path] = repr(value)
        elif isinstance(value, Tensor):
            self._read_tensor(path, value, depth)
        elif id(value) in self._seen:
            self.traits[path] = f"as {self._seen[id(value)][0]}"
        elif depth > _DEEPEST:
            self.traits[path] = f"object {id(value)}"
        else:
            self._seen[id(value)] = (path, value)
            self._read_object(path, value, depth)

    def _read_tensor(self, path: str, tensor: Tensor, depth: int) -> None:
        text = layout_of(tensor)
        if text != "lazy" and not self._arguments:
            whole = not (tensor.is_floating_point() or tensor.is_complex() or tensor.is_quantized)
            readable = type(tensor) is Tensor and tensor.layout is torch.strided and not tensor.is_meta
            text += str(tensor.tolist()) if whole and readable and tensor.numel() <= _LARGEST_SWITCH else ""
            text += " trained" if tensor.is_leaf and tensor.requires_grad else ""
            if tensor._backward_hooks:
                self.read(f"{path}.hooks", list(tensor._backward_hooks.values()), depth + 1)
        self.traits[path] = text

    def _read_object(self, path: str, value: Any, depth: int) -> None:
        self.traits[path] = _class(value if isinstance(value, type) else type(value))
        if isinstance(value, FunctionType):
            self.traits[path] += f" {value.__module__} {hash(value.__code__)}"
        elif callable(value) and not isinstance(value, torch.nn.Module):
            self.traits[path] += f" {getattr(value, '__name__', '')}"
        # An argument such as a cache of keys fills as it passes through the layers, which are no less alike.
        shallow = self._arguments and not callable(value) and not isinstance(value, dict | tuple | list)
        for name, part in _parts(value).items():
            if is_atom(part) or not shallow:
                inside = isinstance(value, torch.nn.Module) and name == "_modules"
                self.read(f"{path}.{name}", part, depth - 1 if inside else depth + 1)


def configuration(layer: Any) -> Traits:
    """Of a module with its submodules, closures and hooks, or of the class of a custom function."""
    reader = _Reader(arguments=False)
    reader.read("", layer)
    return reader.traits


def argument_traits(args: Any, kwargs: dict[str, Any]) -> Traits:
    """A tensor counts by its type and shape."""
    reader = _Reader(arguments=True)
    for name, value in (*enumerate(args), *kwargs.items()):
        reader.read(str(name), value)
    return reader.traits
