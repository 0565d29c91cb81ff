"""The arrays among a layer's arguments: their names, their roles, and calls with copies in their places."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gradgate._adapter.errors import CaseError
from gradgate._adapter.replica import Replica
from gradgate._case import tree
from gradgate._case.layer import Declarations, Example


def named_arrays(example: Example) -> dict[str, Any]:
    """Such as "input0", "input1[2]" and "mask"."""
    arguments = [*((f"input{place}", value) for place, value in enumerate(example.args))]
    arguments += example.kwargs.items()
    return {path: array for name, value in arguments for path, array in tree.arrays(value, name).items()}


def _lies_in(name: str, outer: str) -> bool:
    return re.match(rf"{re.escape(outer)}($|[.\[])", name) is not None


def constant_names(declared: Declarations) -> set[str]:
    """Every input, of any example, that the author declared constant."""
    marks = {key: declared.facts[key] for key in ("padding", "segments") if key in declared.facts}
    constants = [*(("constant", name) for name in declared.constants), *marks.items()]
    if not constants:
        return set()
    names = list({name: None for example in declared.examples for name in named_arrays(example)})
    for method, constant in constants:
        if not any(_lies_in(name, constant) for name in names):
            raise CaseError(f"{method} names the input {constant!r}; choose from {', '.join(names)}")
    return {name for name in names if any(_lies_in(name, constant) for _, constant in constants)}


class Inputs:
    """Owns one master copy of each array. One that is passed twice stays one array, under its first name."""

    def __init__(self, example: Example, adopt: Callable[[Any], Any]) -> None:
        """`adopt` returns the master copy of an array, or None for one that is passed on as it is."""
        self.masters: dict[str, Any] = {}
        self.aliases: dict[str, list[str]] = {}
        self._example = example
        self._names: dict[int, str] = {}
        for name, array in named_arrays(example).items():
            if id(array) in self._names:
                self.aliases[self._names[id(array)]].append(name)
            elif (master := adopt(array)) is not None:
                self.masters[name], self.aliases[name], self._names[id(array)] = master, [], name

    def bind(self, arrays: Mapping[str, Any]) -> Example:
        """Fresh arguments that hold these arrays in the places of the masters."""
        copy = Replica({key: arrays[name] for key, name in self._names.items()})
        return Example(tuple(map(copy, self._example.args)), copy(self._example.kwargs))
