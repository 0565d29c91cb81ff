"""Finds the cases in a Python file by parsing it, since loading a file runs it."""

import ast
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path

from gradgate._adapter.errors import CaseError, describe
from gradgate._loading.imports import module_name

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_NEAR_MISS = re.compile(r"case[0-9A-Z]|(Case|CASE)(_|$)")
_IN_BROKEN_TEXT = re.compile(rb"^(\s*def\s+|\s*(from\s.*)?import\s.*\b)?case(_\w*)?\b", re.MULTILINE)
# What a file of cases may call for its effect: search paths, seeds and global settings.
_SETS_UP = re.compile(
    r"^(sys|os\.environ|warnings|logging)\.|seed|(^|\.)(set|use|register|load_library|config)"
)
_DEEPEST_IMPORT = 4


class Chance(IntEnum):
    """Of a value's being a case."""

    NONE = 0
    SOME = 1
    SURE = 2


@dataclass(frozen=True)
class Binding:
    name: str
    statement: ast.AST
    value: ast.AST | None  # The definition, expression or imported name; None if it cannot be told.


def is_case_name(name: str) -> bool:
    return name == "case" or name.startswith("case_")


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except SyntaxError as error:
        raise CaseError(f"{path}:{error.lineno or 1}: {type(error).__name__}: {error.msg}") from error
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        raise CaseError(f"cannot read {path}: {describe(error)}") from error


def _is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) in (
        "__name__ == '__main__'",
        "'__main__' == __name__",
    )


def on_import(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of the module's own scope that importing it may run."""
    for child in (
        node.orelse if isinstance(node, ast.If) and _is_main_guard(node) else ast.iter_child_nodes(node)
    ):
        yield child
        if not isinstance(child, _Function | ast.ClassDef | ast.Lambda):
            yield from on_import(child)


def _assigned(target: ast.AST, value: ast.AST | None) -> Iterator[tuple[str, ast.AST | None]]:
    if isinstance(target, ast.Name):
        yield target.id, value
    elif isinstance(target, ast.Tuple | ast.List):
        values = value.elts if isinstance(value, ast.Tuple | ast.List) else []
        for position, part in enumerate(target.elts):
            yield from _assigned(part, values[position] if len(values) == len(target.elts) else None)


def _bindings(node: ast.AST) -> Iterator[tuple[str, ast.AST | None]]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name, node
        case ast.Import(names) | ast.ImportFrom(_, names):
            yield from ((alias.asname or alias.name.partition(".")[0], alias) for alias in names)
        case ast.Assign(targets, value):
            for target in targets:
                yield from _assigned(target, value)
        case ast.AnnAssign(target, _, value) | ast.NamedExpr(target, value) if value is not None:
            yield from _assigned(target, value)


def _needs_arguments(function: _Function) -> bool:
    arguments = function.args
    positional = len(arguments.posonlyargs) + len(arguments.args)
    return positional > len(arguments.defaults) or None in arguments.kw_defaults


def _mentions(node: ast.AST, name: str) -> bool:
    return any(
        isinstance(n, ast.Name) and n.id == name and isinstance(n.ctx, ast.Load) for n in ast.walk(node)
    )


class Source:
    """One parsed file."""

    def __init__(self, path: Path, depth: int = 0) -> None:
        self.path = path
        self.tree = parse(path)
        self._depth = depth

    @cached_property
    def bindings(self) -> list[Binding]:
        """The module's own names, in order, with the cases that each `import *` brings."""
        found = []
        for node in on_import(self.tree):
            for name, value in _bindings(node):
                origin = self._origin(node) if name == "*" and isinstance(node, ast.ImportFrom) else None
                if origin is None:
                    found.append(Binding(name, node, value))
                else:
                    names = dict.fromkeys(each.name for each in origin.bindings if is_case_name(each.name))
                    found += [Binding(each, node, ast.alias(each)) for each in names]
        return found

    @cached_property
    def imported_packages(self) -> set[str]:
        packages = set()
        for node in on_import(self.tree):
            if isinstance(node, ast.Import):
                packages |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                packages.add(node.module.partition(".")[0])
        return packages

    @cached_property
    def is_script(self) -> bool:
        """Whether importing it does work, and it has nothing to do with gradgate."""
        calls = (node.value for node in on_import(self.tree) if isinstance(node, ast.Expr))
        return "gradgate" not in self.imported_packages and any(
            isinstance(call, ast.Call)
            and not _SETS_UP.search(ast.unparse(call.func))
            and not ast.unparse(call.func).startswith(("globals(", "setattr", "exec"))
            for call in calls
        )

    def shows_cases(self) -> bool:
        chances = [
            self._chance(each) for each in self.bindings if is_case_name(each.name) or each.name == "*"
        ]
        best = max([*chances, Chance.SOME if self._computes_names() else Chance.NONE])
        return best is Chance.SURE or (best is Chance.SOME and not self.is_script)

    def passed_over(
        self, names: dict[str, object] | None, run: Sequence[str]
    ) -> Iterator[tuple[int, str, str]]:
        """The line, name and reason of all that is named like a case and not run.

        `names` are those of the loaded module, or None if the file is not loaded.
        """
        latest: dict[str, Binding] = {}
        for binding in self.bindings:
            name, node = binding.name, binding.statement
            if not is_case_name(name) or isinstance(node, ast.Import):
                continue
            earlier = latest.get(name)
            latest[name] = binding
            certain = earlier and earlier.statement in self.tree.body and node in self.tree.body
            if earlier and certain and name in run and self._replaces(binding, earlier):
                yield _line(earlier.statement), name, f"line {_line(node)} binds the name again"
        for name, binding in latest.items():
            if name not in run:
                yield _line(binding.statement), name, self._why_not_run(binding, names)
        if names is None and self.is_script and self._computes_names():
            yield 1, "case_*", "the file looks like a script, so it is not loaded; name it to have it checked"
        for line, name, why in self._out_of_reach(self.tree):
            if name not in run and name not in latest:
                yield line, name, why

    def _why_not_run(self, binding: Binding, names: dict[str, object] | None) -> str:
        if names is not None:
            if binding.name not in names:
                return "importing the file does not define it"
            return f"it is of type {type(names[binding.name]).__name__}, not a function that builds a layer"
        if self._chance(binding) is Chance.NONE:
            return "it is not a function that builds a layer"
        return "the file looks like a script, so it is not loaded; name it to have it checked"

    def _out_of_reach(self, scope: ast.AST) -> Iterator[tuple[int, str, str]]:
        for node in ast.iter_child_nodes(scope):
            if _is_main_guard(node):
                for statement in on_import(ast.Module(getattr(node, "body", []), [])):
                    for name, value in _bindings(statement):
                        if is_case_name(name) and isinstance(value, _Function | ast.Lambda):
                            yield (
                                _line(statement),
                                name,
                                "it is defined only when the file is run as a script",
                            )
            elif isinstance(node, _Function | ast.ClassDef):
                if isinstance(node, _Function) and _NEAR_MISS.match(node.name):
                    yield node.lineno, node.name, "a case is named case or case_NAME"
                for inner in on_import(node):
                    # A function may build a case, and hand it out.
                    if (
                        isinstance(inner, _Function)
                        and is_case_name(inner.name)
                        and not _mentions(node, inner.name)
                    ):
                        yield (
                            inner.lineno,
                            inner.name,
                            f"it is inside {node.name}, not at the top of the file",
                        )
            elif isinstance(node, ast.stmt):
                yield from self._out_of_reach(node)

    @staticmethod
    def _replaces(later: Binding, earlier: Binding) -> bool:
        """As opposed to wrapping it, or importing it once more."""
        one, other = later.statement, earlier.statement
        if isinstance(one, ast.ImportFrom) and isinstance(other, ast.ImportFrom):
            return (one.module, one.level) != (other.module, other.level)
        return not _mentions(one, later.name)

    def _computes_names(self) -> bool:
        """As `globals()[f"case_{name}"] = ...` does."""
        writes = spells = False
        for node in ast.walk(self.tree):
            match node:
                case ast.Subscript(ast.Call(ast.Name("globals" | "vars" | "locals"), []), _, ast.Store()):
                    writes = True
                case ast.Call(ast.Name("globals" | "vars" | "exec")):
                    writes = writes or not self.is_script
                case ast.Attribute(ast.Name("sys"), "modules"):
                    writes = writes or not self.is_script
                case ast.Constant(str(text)) | ast.keyword(str(text)):
                    spells = spells or re.search(r"^case$|\bcase_|def case\b", text) is not None
                case ast.Global(names):
                    if any(map(is_case_name, names)):
                        return True
        return writes and spells

    def _chance(self, binding: Binding, hops: int = 0) -> Chance:
        """`hops` counts the names that were followed to get here."""
        node, value = binding.statement, binding.value
        if isinstance(value, _Function):
            plain = not hops and (value.decorator_list or not _needs_arguments(value))
            return Chance.SURE if plain else Chance.SOME
        if isinstance(node, ast.Import | ast.ImportFrom) and isinstance(value, ast.alias):
            module = value.name if isinstance(node, ast.Import) else "" if node.level else node.module or ""
            if module.partition(".")[0] in sys.stdlib_module_names:
                return Chance.SOME if module == "functools" and hops else Chance.NONE
            if isinstance(node, ast.Import):
                return Chance.SOME if hops else Chance.NONE
            origin = None if hops or value.name == "*" else self._origin(node)
            theirs = [each for each in origin.bindings if each.name == value.name] if origin else []
            # A script may import a case in order to train it.
            return min(Chance.SOME, max(map(origin._chance, theirs))) if origin and theirs else Chance.SOME
        return self._chance_of(value, hops)

    def _chance_of(self, value: ast.AST | None, hops: int) -> Chance:
        match value:
            case ast.Lambda():
                return Chance.SOME if hops or value.args.args[len(value.args.defaults) :] else Chance.SURE
            case ast.Call(inner) | ast.Attribute(inner) | ast.Subscript(inner) | ast.NamedExpr(_, inner):
                if isinstance(inner, ast.Name) and inner.id == "getattr":
                    return Chance.SOME
                return self._chance_of(inner, hops + 1)
            case ast.Name(name) if hops < 10:
                known = [each for each in self.bindings if each.name == name]
                if not known:
                    return Chance.NONE if name in vars(sys.modules["builtins"]) else Chance.SOME
                return self._chance(known[0], hops + 1)
            case ast.IfExp(_, first, second) | ast.BoolOp(_, [first, *_, second]):
                return max(self._chance_of(first, hops), self._chance_of(second, hops))
            case ast.Tuple([first, *_]) | ast.List([first, *_]) | ast.Dict(_, [first, *_]):
                return min(Chance.SOME, self._chance_of(first, hops + 1))
            case None | ast.ClassDef() | ast.Name() | ast.ListComp() | ast.DictComp():
                return Chance.SOME
        return Chance.NONE

    def _origin(self, node: ast.ImportFrom) -> "Source | None":
        """The file that an import reads, if it can be found and parsed without running anything."""
        if self._depth == _DEEPEST_IMPORT or node.level > len(self.path.parents):
            return None
        if node.level:
            folders = [str(self.path.parents[node.level - 1])]
        else:
            folders = [str(module_name(self.path)[0]), *sys.path, str(self.path.parent)]
        file: str | None = os.path.join(folders[0], "__init__.py")
        for part in node.module.split(".") if node.module else []:
            if (found := PathFinder.find_spec(part, folders)) is None:
                return None
            file = found.origin
            folders = [os.path.join(folder, part) for folder in folders]
        try:
            return Source(Path(file), self._depth + 1) if file and file.endswith(".py") else None
        except CaseError:
            return None


def _line(node: ast.AST) -> int:
    return getattr(node, "lineno", 1)


def shows_cases(path: Path) -> bool:
    """A file that cannot be parsed counts if it seems to name one, so that loading it tells what is wrong."""
    try:
        return Source(path).shows_cases()
    except (CaseError, RecursionError):
        return _IN_BROKEN_TEXT.search(path.read_bytes()) is not None
