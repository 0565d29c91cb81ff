"""Loads the targets of the command line: file.py, file.py:function and shader manifests."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import os
import sys
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from gradgate import _core, _operators
from gradgate._adapter.errors import WORKING_FOLDER, CaseError, describe, trace
from gradgate._adapter.generators import seeded
from gradgate._adapter.settings import default_dtype, torch_settings
from gradgate._case.cases import Builder, Factory, as_layer, factory_case
from gradgate._case.function_reference import FunctionReference, takes_tensors
from gradgate._loading import discovery
from gradgate._loading.discovery import Source, is_case_name, parse
from gradgate._loading.imports import Imports, module_name


class _File(NamedTuple):
    names: dict[str, Any]
    default_dtype: Any


_imports = Imports()
_files: dict[Path, _File] = {}
_references: dict[Path, Path] = {}  # The Python file that each manifest or plugin names.
_plugins: set[Path] = set()


def _execute(path: Path) -> ModuleType:
    root, name = module_name(path)
    if root != path.parent:
        importlib.import_module(name.rpartition(".")[0] or name)
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    if name in sys.modules or (root == path.parent and not name.isidentifier()):
        name = f"gradgate_cases_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"
    specification = importlib.util.spec_from_file_location(name, path, loader=None)
    assert specification and specification.loader
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    try:
        # Compiled anew, because a cached copy misses an edit of the same size within the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _import(path: Path) -> _File:
    """Under a fixed seed, so that random values made at the top level are the same in every worker."""
    if path in _files:
        return _files[path]
    packages = _imported_packages(path)
    try:
        if "torch" in packages and importlib.util.find_spec("torch"):
            importlib.import_module("torch")  # Its generator can only be seeded once it exists.
        _imports.enter(path)
        with seeded(0), torch_settings():
            _files[path] = _File(vars(_execute(path)), default_dtype())
    except (Exception, SystemExit) as error:
        raise CaseError(f"cannot import {path}: {describe(error)}{trace(error)}") from error
    return _files[path]


def _factory(value: object) -> Factory | None:
    """A case may also be given as what its function would return."""
    if callable(value):
        return value
    try:
        as_layer(value)
    except CaseError:
        return None
    return lambda: value


def _case(path: Path, name: str) -> _core.Case:
    names, dtype = _import(path)
    if (factory := _factory(names.get(name))) is None:
        functions = ", ".join(key for key, value in names.items() if inspect.isfunction(value)) or "none"
        raise CaseError(f"{path} has no function {name!r}; its functions are: {functions}")
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise CaseError(f"{path}: {name} must be callable without arguments ({error})") from error
    stem = os.fsencode(path.stem).decode(errors="backslashreplace")
    return factory_case(f"{stem}:{name}", factory, dtype)


def _case_names(path: Path) -> list[str]:
    names = _import(path).names
    return [name for name, value in names.items() if is_case_name(name) and _factory(value) is not None]


def _file_cases(path: Path) -> list[_core.Case]:
    functions = (node.name for node in parse(path).body if isinstance(node, ast.FunctionDef))
    for name, count in Counter(filter(is_case_name, functions)).items():
        if count > 1:
            raise CaseError(f"{path} defines {name} {count} times; only the last would be checked")
    return [_case(path, name) for name in _case_names(path)]


def _split(target: str) -> tuple[Path, str]:
    """The file, and the function if one is named."""
    file, _, function = target.rpartition(":")
    if not file.endswith(".py") or (WORKING_FOLDER / target).exists():
        file, function = target, ""
    return Path(os.path.normpath(WORKING_FOLDER / file)), function


def load(target: str) -> list[_core.Case]:
    if target == "operators":
        return _operators.cases()
    if target.endswith(".gradgate.json"):
        return _core.manifest_cases(target, reference_loader(target))
    path, function = _split(target)
    return [_case(path, function)] if function else _file_cases(path)


def is_plugin(target: str) -> bool:
    path, _ = _split(target)
    return path.suffix not in (".py", ".json") and ".so" in path.suffixes


def reference_loader(owner: str) -> Callable[[str], list[_core.Case]]:
    """For the references that a manifest or a plugin names."""

    def load_reference(target: str) -> list[_core.Case]:
        _references[_split(owner)[0]] = _split(target)[0]
        return load(target)

    return load_reference


def function_reference(target: str) -> FunctionReference | None:
    """If the target is file.py:function, and that function takes tensors and so is no case."""
    path, name = _split(target)
    function = _import(path).names.get(name) if name else None
    if not callable(function) or not takes_tensors(function):
        return None
    return FunctionReference(
        name, function, uses_torch="torch" in sys.modules and "torch" in _imported_packages(path)
    )


def enter(target: str) -> bool:
    """Makes a target's imports the current ones. False if it needs a process without the earlier targets."""
    path, _ = _split(target)
    if is_plugin(target):
        if _plugins - {path}:
            return False  # One could change what the other links to.
        _plugins.add(path)
    path = _references.get(path, path)
    if path.suffix != ".py":
        return True
    _imports.enter(path)
    return not _imports.clashes(_imported_packages(path))


@cache
def _imported_packages(path: Path) -> set[str]:
    return Source(path).imported_packages


def shows_cases(file: str) -> bool:
    return not file.endswith(".py") or discovery.shows_cases(_split(file)[0])


def passed_over(target: str) -> list[str]:
    """What is named like a case and is not run. Call it after `load`, or in its place."""
    path, function = _split(target)
    if function or path.suffix != ".py":
        return []
    names, run = (_files[path].names, _case_names(path)) if path in _files else (None, [])
    try:
        found = sorted(Source(path).passed_over(names, run))
    except (CaseError, RecursionError):
        return []
    file = os.fsencode(target).decode(errors="backslashreplace")
    return [f"{file}:{line}: {name} is not run: {why}" for line, name, why in found]


def builder_of(target: str, case: _core.Case) -> Builder | None:
    """For a case that `load` gave, if it is a function in a Python file."""
    path, _ = _split(target)
    if path.suffix != ".py":
        return None
    imported = _import(path)
    return Builder(imported.names[case.name.rpartition(":")[2]], dtype=imported.default_dtype)
