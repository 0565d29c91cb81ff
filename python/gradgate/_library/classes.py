"""The module classes that a package defines."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from gradgate._adapter.errors import CaseError, describe
from gradgate._adapter.subject import class_name

# Importing one of these may run a program.
_PROGRAMS = frozenset({"__main__", "setup", "conftest", "test", "tests"})


class Survey(NamedTuple):
    classes: dict[str, Any]
    unimported: dict[str, str]  # With the reason for each.


def lies_in(module: str, packages: Collection[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def survey(package: str, announce: Callable[[str], bool] = lambda name: True) -> Survey:
    """Imports all that can be imported. `announce` hears of each module first, and may refuse it."""
    import torch

    found = Survey({}, {})
    pending = [package]
    while pending:
        name = pending.pop()
        if not announce(name):
            continue
        try:
            module = importlib.import_module(name)
        except (Exception, SystemExit) as error:
            if name == package:
                raise CaseError(f"cannot import {package}: {describe(error)}") from error
            found.unimported[name] = describe(error)
            continue
        inner = pkgutil.iter_modules(vars(module).get("__path__", []))
        pending += [f"{name}.{each.name}" for each in inner if each.name not in _PROGRAMS]
        for cls in list(vars(module).values()):
            own = isinstance(cls, type) and issubclass(cls, torch.nn.Module) and cls.__module__ == name
            if own and cls.forward is not torch.nn.Module.forward and not inspect.isabstract(cls):
                found.classes[class_name(cls)] = cls
    return Survey(dict(sorted(found.classes.items())), dict(sorted(found.unimported.items())))
