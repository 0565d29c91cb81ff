"""The guarded worker, which imports packages for `--coverage`, and tries classes for `gradgate scaffold`.

A question is the name of a package, whose layer classes are wanted, or a JSON list of a step and its
arguments. The scaffold's steps answer with what they found, followed by the questions that this raises.
The command keeps the answers, so that a crash costs only one.
"""

import importlib
import importlib.abc
import json
import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from gradgate._adapter.errors import CaseError, describe
from gradgate._library import landlock
from gradgate._library.classes import ModuleFile, layer_names, lies_in, loaded_layers, modules_of
from gradgate._library.guard import OutOfTime, guarded
from gradgate._library.recipes import Recipe, built_inside, case_file

_SECONDS = float(os.environ.get("GRADGATE_GUARD_SECONDS", "60"))  # For one module or class.


class _NoScripts(importlib.abc.MetaPathFinder):
    """Refuses the scripts of a package, also to the modules that would import them."""

    def __init__(self, package: str) -> None:
        self._package = package.partition(".")[0]

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        with suppress(KeyError):  # The package above may be missing from sys.modules.
            spec = PathFinder.find_spec(name, path) if lies_in(name, [self._package]) else None
            source = spec.origin if spec and spec.origin and spec.origin.endswith(".py") else None
            if source and (why := ModuleFile(name, Path(source)).why_script):
                raise CaseError(f"{name} is a script: {why}")


@cache
def _scratch() -> Path:
    """The first call confines the process."""
    folder = Path(os.environ["GRADGATE_SCRATCH"])
    warnings.simplefilter("ignore")
    sys.dont_write_bytecode = True
    landlock.confine(folder)
    with guarded(None, folder):
        try:
            importlib.import_module("torch")
        except ImportError as error:
            raise CaseError(f"cannot import torch: {describe(error)}") from error
    return folder


@cache
def _open(package: str) -> list[ModuleFile]:
    """Imports what the user named, with all that it imports itself, unless it is a script."""
    modules = modules_of(package)
    own = modules[0] if modules and modules[0].name == package else None
    if not (own and own.source and own.source.name != "__init__.py" and own.why_script):
        try:
            with guarded(None, _scratch()):
                importlib.import_module(package)
        except (Exception, SystemExit) as error:
            raise CaseError(f"cannot import {package}: {describe(error)}") from error
    return modules


def _import(package: str, module: str) -> str:
    """Returns why the module is not imported; empty if it is."""
    _open(package)
    before = set(sys.modules)
    sys.meta_path.insert(0, finder := _NoScripts(package))
    try:
        with guarded(_SECONDS, _scratch()) as effects:
            importlib.import_module(module)
    except (Exception, SystemExit, OutOfTime) as error:
        return str(error) if isinstance(error, OutOfTime) else describe(error)
    finally:
        sys.meta_path.remove(finder)
    # A file of cases would import it with no guard, and so would the modules that import it.
    if written := next((each for each in effects if "writes" in each), ""):
        for name in set(sys.modules) - before:
            if lies_in(name, [package]):
                del sys.modules[name]
    return written


def _layer_classes(package: str) -> list[str]:
    modules = _open(package)
    for module in modules:
        if module.may_define_layers:
            _import(package, module.name)
    return layer_names(modules)


def _package_name(word: str) -> str:
    """A package's folder or file stands for it, as a shell completes it."""
    name = ".".join(Path(word).parts).removesuffix(".py") if Path(word).exists() else word
    if not all(step.isidentifier() for step in name.split(".")):
        raise CaseError(
            f"expected the name of a package that can be imported, such as timm.layers, not {word!r}"
        )
    return name


def _start(words: list[str]) -> list[Any]:
    return [["package", name] for name in map(_package_name, words)]


def _package(package: str) -> list[Any]:
    return [None, *(["module", package, each.name] for each in _open(package) if each.may_define_layers)]


def _module(package: str, module: str) -> list[Any]:
    if cause := _import(package, module):
        lost = [name for name in _layers_written_in(package) if name.rpartition(".")[0] == module]
        return [{"cause": cause, "classes": lost}]
    return [None, *(["class", package, module, name] for name in sorted(loaded_layers(module)))]


@cache
def _layers_written_in(package: str) -> list[str]:
    return layer_names(_open(package))


def _class(package: str, module: str, name: str) -> list[Any]:
    from gradgate._library import optimizers, search

    if cause := _import(package, module):
        raise CaseError(cause)
    try:
        with guarded(_SECONDS, _scratch()):
            cls = loaded_layers(module)[name]
            finder = optimizers if optimizers.is_optimizer(cls) else search
            return [vars(finder.recipe_for(cls, _scratch()))]
    except OutOfTime as error:
        raise CaseError(str(error)) from error


def _cause(lost: dict[str, Any]) -> str:
    """Without what the worker printed, which differs from run to run."""
    line: str = lost["error"].partition("\n")[0]
    if signal := re.search(r"was killed by .*\b(SIG[A-Z]+)\b", line):
        return f"it ends the process with {signal[1]}"
    return f"it takes more than {_SECONDS:g} seconds" if lost["seconds"] > _SECONDS else line


def _file(words: list[str], answers: list[dict[str, Any]]) -> list[str]:
    """The file of cases, and a line that counts them."""
    recipes: dict[str, Recipe] = {}
    unimported: dict[str, str] = {}
    for each in answers:
        step, *_, name = each["question"]
        found = json.loads(each.get("answer", "null"))
        if step == "package" and "error" in each:
            named = each["error"].startswith(f"cannot import {name}")
            raise CaseError(each["error"] if named else f"cannot import {name}: {each['error']}")
        if step == "class":
            recipes[name] = Recipe(**found) if found else Recipe(f"{name}()", failure=_cause(each))
        elif found or "error" in each:
            unimported[name] = found["cause"] if found else _cause(each)
            for cls in found["classes"] if found else ():
                recipes[cls] = Recipe(f"{cls}()", failure="its module is not imported")
    packages = list(map(_package_name, words))
    if all(name.rpartition(".")[0] in unimported for name in recipes):
        causes = "".join(f"; {name} cannot be imported: {why}" for name, why in list(unimported.items())[:3])
        raise CaseError(
            "found no optimiser, and no subclass of torch.nn.Module with a forward, "
            f"in {', '.join(packages)}{causes}"
        )
    cases = sum(not recipe.failure for recipe in recipes.values())
    count = (
        f"{cases} of {len(recipes)} classes have a case, and those build {len(built_inside(recipes))} more"
    )
    return [case_file(packages, recipes, unimported), count]


def answer(question: str) -> list[str]:
    if not question.startswith('["'):
        return _layer_classes(question)
    step, *arguments = json.loads(os.fsencode(question))
    if step == "file":
        return _file(*arguments)
    steps: dict[str, Any] = {"start": _start, "package": _package, "module": _module, "class": _class}
    return [json.dumps(each) for each in steps[step](*arguments)]
