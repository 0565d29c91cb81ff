"""Finds the arrays inside containers, objects and closures, and names each by its path."""

import array
import copy
import dataclasses
import functools
import logging
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

# Types that hold nothing and never change.
ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, slice, range, type(...), object})
# Things that belong to the whole program, whoever refers to them.
SINGLETONS = (type, ModuleType, logging.Logger)
_TABLES = (dict, set)


def is_array(value: object) -> bool:
    if hasattr(type(value), "__dlpack__"):  # One that holds objects, as JAX's Mesh does devices, is none.
        return not getattr(getattr(value, "dtype", None), "hasobject", False)
    return isinstance(value, array.array | memoryview)


def is_module(value: object) -> bool:
    """Whether this is a torch.nn.Module, without importing torch."""
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def is_jax_module(value: object) -> bool:
    """Whether this is a module of Flax or Equinox, without importing them."""
    packages = (sys.modules.get(name) for name in ("flax.nnx", "flax.linen", "equinox"))
    return any(isinstance(value, getattr(package, "Module", ())) for package in packages)


def is_random_key(value: object) -> bool:
    """JAX's. It never changes, and the array inside it is not for others to see."""
    return type(value).__name__ == "PRNGKeyArray"


def attributes(value: object) -> dict[str, Any]:
    """What an object holds in `__dict__` and `__slots__`."""
    found = dict(getattr(value, "__dict__", {}))
    for cls in type(value).__mro__:
        if "__slots__" in vars(cls):
            for name, member in vars(cls).items():
                if isinstance(member, MemberDescriptorType) and hasattr(value, name):
                    found[name] = getattr(value, name)
    return found


def captures(function: FunctionType) -> dict[str, Any]:
    """The enclosing variables of a function that are bound."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            continue
    return found


def used_globals(function: FunctionType) -> dict[str, Any]:
    """The arrays and modules among the global variables that a function names."""
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    return {name: x for name, x in named.items() if is_array(x) or is_module(x) or is_jax_module(x)}


def _field(key: object) -> str:
    return f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]"


def _module_children(module: Any) -> Iterator[tuple[str, Any]]:
    registries = ("_parameters", "_buffers", "_modules")
    for registry in registries:
        for name, child in getattr(module, registry).items():
            yield f".{name}", child
    if "_orig_mod" not in module._modules:  # What else torch.compile's wrapper holds is the compiler's.
        for name, child in vars(module).items():
            if _may_hold(child) and name not in registries:  # Most are empty tables of hooks.
                yield f".{name}", child


def _children(value: Any) -> Iterator[tuple[str, Any]]:
    if is_module(value):
        yield from _module_children(value)
    elif isinstance(value, Mapping):
        yield from ((_field(key), child) for key, child in value.items())
    elif isinstance(value, tuple) and hasattr(value, "_fields"):
        yield from ((f".{name}", child) for name, child in zip(value._fields, value, strict=False))
    elif isinstance(value, list | tuple | deque):
        yield from ((f"[{index}]", child) for index, child in enumerate(value))
    elif isinstance(value, FunctionType):
        yield from ((f".{name}", child) for name, child in (captures(value) | used_globals(value)).items())
        yield ".defaults", (value.__defaults__, value.__kwdefaults__)
    elif isinstance(value, MethodType):
        yield "", value.__self__
    elif isinstance(value, functools.partial):
        yield from (("", value.func), (".args", value.args), ("", value.keywords))
    elif not isinstance(value, SINGLETONS) and not is_random_key(value):
        yield from ((f".{name}", child) for name, child in attributes(value).items())


def walk(
    root: object, name: str = "", *, into_modules: bool = True, stop: Callable[[Any], bool] | None = None
) -> Iterator[tuple[str, Any]]:
    """Everything reachable from `root`, depth first, but not through what `stop` accepts.

    An array comes once for each place that holds it.
    """
    seen: dict[int, object] = {}  # Keeps each alive, so that no id is reused.
    pending = [(name, root)]
    while pending:
        path, value = pending.pop()
        if is_array(value):
            yield path.removeprefix("."), value
        elif id(value) not in seen:
            seen[id(value)] = value
            yield path.removeprefix("."), value
            if (into_modules or not is_module(value)) and not (stop and stop(value)):
                children = [(path + step, child) for step, child in _children(value) if _may_hold(child)]
                pending += reversed(children)


def _may_hold(value: Any) -> bool:
    return type(value) not in ATOMS and not (isinstance(value, _TABLES) and not value)


def arrays(root: object, name: str = "", *, into_modules: bool = True) -> dict[str, Any]:
    if is_array(root):
        return {name: root}
    return {path: value for path, value in walk(root, name, into_modules=into_modules) if is_array(value)}


def rebuild_tuple(original: tuple[Any, ...], items: list[Any]) -> tuple[Any, ...]:
    """A tuple of the same type with these items, or `original` itself if they are its own."""
    if all(new is old for new, old in zip(items, original, strict=True)):
        return original
    # A named tuple's constructor takes its fields one by one, and may be overridden.
    return tuple.__new__(type(original), items) if hasattr(original, "_make") else type(original)(items)


def substitute(tree: Any, replace: Callable[[Any], Any]) -> Any:
    """Maps the leaves of tuples, lists, dicts and dataclasses. A part where none changes is not copied."""
    if isinstance(tree, tuple):
        return rebuild_tuple(tree, [substitute(item, replace) for item in tree])
    put: Callable[[Any, Any, Any], None] = operator.setitem
    if isinstance(tree, dict | list):
        parts: dict[Any, Any] = dict(tree if isinstance(tree, dict) else enumerate(tree))
    elif dataclasses.is_dataclass(tree) and not isinstance(tree, type) and not is_module(tree):
        parts, put = attributes(tree), object.__setattr__
    else:
        return replace(tree)
    made = tree
    for key, old in parts.items():
        if (new := substitute(old, replace)) is not old:
            made = copy.copy(tree) if made is tree else made
            put(made, key, new)
    return made
