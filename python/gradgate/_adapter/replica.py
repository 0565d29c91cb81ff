"""A faithful copy that does not rely on a layer's own way of copying, which is under test."""

import copy
import functools
from collections import OrderedDict, deque
from collections.abc import Mapping
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar, cast

from gradgate._adapter.errors import CaseError
from gradgate._case import tree

T = TypeVar("T")
_COPY_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__deepcopy__")
_CONTAINERS: frozenset[type] = frozenset({dict, OrderedDict, list, set})
_IMMUTABLE_TYPE = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE, the mark of a type written in C.


class Replica:
    """Copies as copy.deepcopy does, but closures follow the copy, and handles such as locks are shared."""

    def __init__(self, known: Mapping[int, Any] | None = None) -> None:
        """`known` maps the id of an object to what should stand in its place."""
        self.memo: dict[int, Any] = dict(known or {})
        self._known = frozenset(self.memo)
        self._originals: list[object] = []  # Kept alive, so that no id is reused.

    def __call__(self, value: T) -> T:
        if type(value) in tree.ATOMS:
            return value
        if id(value) not in self.memo:
            empty = type(value) in _CONTAINERS and not value  # A module has a dozen empty tables of hooks.
            self.memo[id(value)] = type(value)() if empty else self._copy(value)
            self._originals.append(value)
        made: T = self.memo[id(value)]
        return made

    def copy_array(self, array: Any) -> Any:
        if isinstance(array, memoryview):
            return memoryview(bytearray(array)).cast(array.format, array.shape or ())  # type: ignore[call-overload]
        return copy.deepcopy(array, self.memo)

    def is_plain(self, value: object) -> bool:
        """Whether an object is no more than its attributes."""
        cls = type(value)
        hooked = any(getattr(cls, hook, None) is not getattr(object, hook, None) for hook in _COPY_HOOKS)
        return not hooked and cls.__new__ is object.__new__ and not cls.__flags__ & _IMMUTABLE_TYPE

    def _remember(self, value: object, made: T) -> T:
        """Before its parts are copied, because they may refer back to it."""
        self.memo[id(value)] = made
        return made

    def _copy(self, value: Any) -> Any:
        if type(value) in (dict, OrderedDict):
            made = self._remember(value, type(value)())
            for key, child in value.items():
                made[self(key)] = self(child)
            return made
        if type(value) in (list, deque):
            made = self._remember(value, value.copy())
            made.clear()
            made.extend(map(self, value))
            return made
        if type(value) is set:
            return set(map(self, value))
        if tree.is_array(value):
            return self.copy_array(value)
        if isinstance(value, tuple):
            return tree.rebuild_tuple(value, [self(child) for child in value])
        if isinstance(value, FunctionType):
            return self._copy_function(value)
        if isinstance(value, MethodType):
            return MethodType(value.__func__, self(value.__self__))
        if type(value) is functools.partial:
            return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        if isinstance(value, tree.SINGLETONS) or tree.is_random_key(value):
            return value
        return self._copy_attributes(value) if self.is_plain(value) else self.copy_opaque(value)

    def _copy_attributes(self, value: object) -> object:
        made = self._remember(value, object.__new__(type(value)))
        in_dict = getattr(value, "__dict__", {})
        for name, child in tree.attributes(value).items():
            if name in in_dict:
                vars(made)[name] = self(child)
            else:
                object.__setattr__(made, name, self(child))
        return made

    def copy_opaque(self, value: Any) -> Any:
        """For an object that only its own class knows how to copy."""
        for array in tree.arrays(value).values():
            self(array)
        try:
            return copy.deepcopy(value, self.memo)
        except Exception as error:
            if not tree.arrays(value):
                return value
            raise CaseError(
                f"cannot copy a {type(value).__name__} ({error}); pass a function that builds a new layer"
            ) from error

    def _follows(self, captured: object) -> bool:
        """Whether a captured value is part of the layer, and not of the program around it."""
        return id(captured) in self.memo or any(
            tree.is_array(part) or tree.is_module(part) or id(part) in self._known
            for _, part in tree.walk(captured)
        )

    def _copy_function(self, function: FunctionType) -> FunctionType:
        if not self._follows(function):
            return function
        followed = {name: value for name, value in tree.captures(function).items() if self._follows(value)}
        names = function.__code__.co_freevars
        cells = dict(zip(names, function.__closure__ or (), strict=True)) | {n: CellType() for n in followed}
        used = tree.used_globals(function)
        namespace = dict(function.__globals__) if used else function.__globals__
        made = FunctionType(function.__code__, namespace, function.__name__, None, tuple(cells.values()))
        self._remember(function, made)
        for name, value in followed.items():
            cells[name].cell_contents = self(value)
        namespace.update({name: self(value) for name, value in used.items()})
        made.__defaults__, made.__kwdefaults__ = self(function.__defaults__), self(function.__kwdefaults__)
        vars(made).update(vars(function))
        return made


def with_own_variables(function: T) -> T:
    """A closure that cannot disturb the counters, lists and dicts of the scope around it."""
    if not isinstance(function, FunctionType) or not function.__closure__:
        return function
    bound = tree.captures(function)
    own = {name: copy.copy(value) if type(value) in _CONTAINERS else value for name, value in bound.items()}
    cells = tuple(
        CellType(own[name]) if name in own else CellType() for name in function.__code__.co_freevars
    )
    made = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, cells)
    made.__kwdefaults__ = function.__kwdefaults__
    vars(made).update(vars(function))
    return cast(T, made)
