"""The modules of a package and the layer classes that they define, found without importing anything."""

import ast
import importlib.util
import inspect
import os
import pkgutil
import sys
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any

from gradgate._adapter.errors import CaseError
from gradgate._adapter.subject import class_name
from gradgate._library.scripts import why_script
from gradgate._loading.discovery import on_import, parse

# These are no part of what a package offers.
_PROGRAMS = frozenset({"__main__", "setup", "conftest", "test", "tests"})
_WITHOUT_FORWARD = frozenset(
    {"Module", "ModuleList", "ModuleDict", "ParameterList", "ParameterDict", "Parameter"}
)


def lies_in(module: str, packages: Collection[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


@dataclass
class ModuleFile:
    name: str
    source: Path | None  # None for a compiled module.

    @cached_property
    def _tree(self) -> ast.Module | None:
        try:
            return parse(self.source) if self.source else None
        except CaseError:  # Importing it says what is wrong, and runs nothing.
            return None

    @property
    def why_script(self) -> str:
        return why_script(self._tree) if self._tree else ""

    @cached_property
    def subclasses(self) -> list[ast.ClassDef]:
        nodes = on_import(self._tree) if self._tree else ()
        return [node for node in nodes if isinstance(node, ast.ClassDef) and node.bases]

    @property
    def may_define_layers(self) -> bool:
        return self._tree is None or bool(self.subclasses) or any(map(_makes_a_class, ast.walk(self._tree)))


def _makes_a_class(node: ast.AST) -> bool:
    match node:
        case ast.Call(ast.Name("type"), [_, _, _]) | ast.ClassDef(bases=[_, *_]):
            return True
    return False


def _is_module_in(folder: Path, name: str) -> bool:
    return name not in _PROGRAMS and not any(
        (folder / name / x).exists() for x in ("pyvenv.cfg", "conda-meta")
    )


def _children(package: str, folders: Iterable[str]) -> Iterator[ModuleSpec]:
    """With the folders that have no __init__.py, which can be imported too."""
    for folder in map(Path, folders):
        names = {each.name for each in pkgutil.iter_modules([str(folder)])}
        if os.access(folder, os.R_OK) and folder.is_dir():
            above = folder.resolve()  # A link may lead back up.
            inner = (each for each in folder.iterdir() if each.is_dir())
            names |= {each.name for each in inner if not above.is_relative_to(each.resolve())}
        finder = pkgutil.get_importer(str(folder))
        for name in sorted(name for name in names if name.isidentifier() and name != "__pycache__"):
            if finder and (spec := finder.find_spec(f"{package}.{name}", None)):
                yield spec


def _locate(package: str) -> ModuleSpec | None:
    """`importlib.util.find_spec` would import the packages above it."""
    if spec := getattr(sys.modules.get(package), "__spec__", None):
        return spec  # type: ignore[no-any-return]
    outer, _, _ = package.rpartition(".")
    if not outer:
        return importlib.util.find_spec(package) if package.isidentifier() else None
    above = _locate(outer)
    children = _children(outer, above.submodule_search_locations or ()) if above else ()
    return next((each for each in children if each.name == package), None)


def _below(spec: ModuleSpec) -> Iterator[ModuleFile]:
    if spec.origin:
        yield ModuleFile(spec.name, Path(spec.origin) if spec.origin.endswith(".py") else None)
    folders = list(spec.submodule_search_locations or ())
    for child in _children(spec.name, folders):
        if all(_is_module_in(Path(folder), child.name.rpartition(".")[2]) for folder in folders):
            yield from _below(child)


def modules_of(package: str) -> list[ModuleFile]:
    """The package itself first."""
    if (spec := _locate(package)) is None:
        raise CaseError(f"cannot import {package}: no module has that name")
    return list(_below(spec))


def loaded_layers(module: str) -> dict[str, Any]:
    """The modules with a forward, and the optimisers with a step, that an imported module defines."""
    if (torch := sys.modules.get("torch")) is None:
        return {}

    def works(cls: Any) -> bool:
        if issubclass(cls, torch.optim.Optimizer):
            return inspect.unwrap(cls.step) is not inspect.unwrap(torch.optim.Optimizer.step)
        return issubclass(cls, torch.nn.Module) and cls.forward is not torch.nn.Module.forward

    classes = (each for each in list(vars(sys.modules[module]).values()) if issubclass(type(each), type))
    own = (cls for cls in classes if works(cls) and cls.__module__ == module)
    return {class_name(cls): cls for cls in own if not inspect.isabstract(cls)}


def _has_forward(cls: ast.ClassDef) -> bool | None:
    """An optimiser's step counts too. None if that is up to its bases. A Function's forward is static."""
    methods = [node for node in cls.body if isinstance(node, ast.FunctionDef)]
    if any("abstractmethod" in ast.unparse(mark) for method in methods for mark in method.decorator_list):
        return False
    for method in methods:
        if method.name == "forward":
            return [each.arg for each in (*method.args.posonlyargs, *method.args.args)][:1] == ["self"]
    outer, _, base = ast.unparse(cls.bases[0]).rpartition(".")
    if base == "Optimizer" or outer in ("optim", "torch.optim"):
        return base != "Optimizer" or any(method.name == "step" for method in methods)
    return True if outer in ("nn", "torch.nn") and base not in _WITHOUT_FORWARD else None


def layer_names(modules: Collection[ModuleFile]) -> list[str]:
    """Of the modules that are imported, exactly; of the others, as far as their text shows."""
    names = {name for each in modules if each.name in sys.modules for name in loaded_layers(each.name)}
    written = [
        (each.name, cls) for each in modules if each.name not in sys.modules for cls in each.subclasses
    ]
    names |= {f"{module}.{cls.name}" for module, cls in written if _has_forward(cls)}
    heirs = {f"{module}.{cls.name}": cls.bases for module, cls in written if _has_forward(cls) is None}
    while True:
        known = {name.rpartition(".")[2] for name in names}
        more = {
            n for n, bases in heirs.items() if any(ast.unparse(b).rpartition(".")[2] in known for b in bases)
        }
        if more <= names:
            return sorted(names)
        names |= more
