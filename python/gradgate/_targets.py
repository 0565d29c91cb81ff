"""Loads the targets of the command line: file.py, file.py:function and shader manifests."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import os
import pkgutil
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from gradgate import _core
from gradgate._cases import factory_case
from gradgate._errors import CaseError, describe
from gradgate._generators import seeded
from gradgate._settings import default_dtype, torch_settings
from gradgate._subject import class_name

_WORKING_FOLDER = Path.cwd()  # A case may change it.


class _File(NamedTuple):
    names: dict[str, Any]
    default_dtype: Any


def _is_case_name(name: str) -> bool:
    return name == "case" or name.startswith("case_")


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise CaseError(f"{path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}") from error
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        raise CaseError(f"cannot read {path}: {describe(error)}") from error


def _defined_cases(path: Path) -> list[str]:
    """The case functions that a file defines at its top level, without running it."""
    functions = (node.name for node in _parse(path).body if isinstance(node, ast.FunctionDef))
    return list(filter(_is_case_name, functions))


def _module_name(path: Path) -> tuple[Path, str]:
    """The folder to import from, and the file's dotted name there."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def _execute(path: Path) -> ModuleType:
    root, name = _module_name(path)
    # A file that finds its neighbours when run by `python file.py` must find them here too.
    for folder in map(str, (path.parent, root)):
        if folder not in sys.path:
            sys.path.insert(0 if folder == str(root) else len(sys.path), folder)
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


@cache
def _import(path: Path) -> _File:
    """Under a fixed seed, so that random values made at the top level are the same in every worker."""
    tree = _parse(path)
    try:
        if "torch" in _imported_packages(tree) and importlib.util.find_spec("torch"):
            importlib.import_module("torch")  # Its generator can only be seeded once it exists.
        with seeded(0), torch_settings():
            return _File(vars(_execute(path)), default_dtype())
    except (Exception, SystemExit) as error:
        raise CaseError(f"cannot import {path}: {describe(error)}") from error


def _imported_packages(tree: ast.Module) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _case(path: Path, name: str) -> _core.Case:
    names, dtype = _import(path)
    if not callable(factory := names.get(name)):
        functions = ", ".join(key for key, value in names.items() if inspect.isfunction(value)) or "none"
        raise CaseError(f"{path} has no function {name!r}; its functions are: {functions}")
    try:
        inspect.signature(factory).bind()
    except TypeError as error:
        raise CaseError(f"{path}: {name} must be callable without arguments ({error})") from error
    stem = os.fsencode(path.stem).decode(errors="backslashreplace")
    return factory_case(f"{stem}:{name}", factory, dtype)


def _file_cases(path: Path) -> list[_core.Case]:
    for name, count in Counter(_defined_cases(path)).items():
        if count > 1:
            raise CaseError(f"{path} defines {name} {count} times; only the last would be checked")
    names = [name for name, value in _import(path).names.items() if _is_case_name(name) and callable(value)]
    return [_case(path, name) for name in names]


def _absolute(file: str) -> Path:
    return Path(os.path.normpath(_WORKING_FOLDER / file))


def load(target: str) -> list[_core.Case]:
    if target.endswith(".gradgate.json"):
        if not hasattr(_core, "manifest_cases"):
            raise CaseError(f"cannot check {target}: this gradgate was built without Vulkan")
        return _core.manifest_cases(target, load)
    file, _, function = target.rpartition(":")
    if file.endswith(".py") and not Path(target).exists():
        return [_case(_absolute(file), function)]
    return _file_cases(_absolute(target))


def layer_classes(package: str) -> list[str]:
    """The torch.nn.Module subclasses that a package or module defines, and that have a forward."""
    try:
        modules = [importlib.import_module(package)]
        for info in pkgutil.walk_packages(getattr(modules[0], "__path__", []), f"{package}."):
            if not info.name.endswith(".__main__"):
                modules.append(importlib.import_module(info.name))
        import torch
    except (Exception, SystemExit) as error:
        raise CaseError(f"cannot list the layers of {package}: {describe(error)}") from error
    defined = {
        cls
        for module in modules
        for cls in vars(module).values()
        if isinstance(cls, type) and issubclass(cls, torch.nn.Module) and cls.__module__ == module.__name__
    }
    layers = (
        cls for cls in defined if cls.forward is not torch.nn.Module.forward and not inspect.isabstract(cls)
    )
    return sorted(map(class_name, layers))
