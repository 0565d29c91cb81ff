"""Gives each file of cases the modules that it would import if it were checked alone.

Two folders may each hold a `kernels.py`, and a process can hold only one. Files share a process, which saves
importing their framework again, until two of them mean different modules by one name.
"""

import inspect
import sys
from collections.abc import Collection, Iterable
from importlib.machinery import ModuleSpec
from os.path import realpath
from pathlib import Path


def module_name(path: Path) -> tuple[Path, str]:
    """The folder to import from, and the file's dotted name there."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def _location(spec: ModuleSpec | None) -> str | None:
    if spec is None:
        return None
    place = spec.origin if spec.has_location else next(iter(spec.submodule_search_locations or ()), None)
    return place and realpath(place)


def _resolve(name: str) -> str | None:
    """Where importing it afresh would find a top-level module."""
    specs = (finder.find_spec(name, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    return _location(next(filter(None, specs), None))


def _without(entries: Iterable[str], removed: Iterable[str]) -> list[str]:
    """Each is removed once, since a file may have added an entry that it was also lent."""
    kept = list(entries)
    for entry in removed:
        if entry in kept:
            kept.remove(entry)
    return kept


class Imports:
    def __init__(self) -> None:
        self._base: list[str] = []
        self._paths: dict[Path, list[str]] = {}  # Each file's own sys.path.
        # Entries of the other files come last: a module that they share may have added them, and only once.
        self._lent: list[str] = []
        self._current: Path | None = None
        self._seen: set[str] = set()
        self._loaded: dict[str, tuple[str, Path]] = {}  # Each top-level module's place, and who imported it.

    def enter(self, path: Path) -> None:
        """Makes sys.path this file's own."""
        self._take_stock()
        if path not in self._paths:
            root, _ = module_name(path)
            # A file that finds its neighbours when run by `python file.py` must find them here too.
            self._paths[path] = list(dict.fromkeys([str(root), *self._base, str(path.parent)]))
        own = self._paths[path]
        others = dict.fromkeys(entry for entries in self._paths.values() for entry in entries)
        self._lent = [entry for entry in others if entry not in own]
        self._current = path
        sys.path[:] = own + self._lent

    def clashes(self, imported: Collection[str]) -> bool:
        """Whether another file has loaded a module whose name means something else to the current one.

        `imported` are the names that the current file imports by its text.
        """
        assert self._current is not None
        theirs = {name: place for name, (place, file) in self._loaded.items() if file != self._current}
        whole = list(sys.path)
        try:
            sys.path[:] = self._paths[self._current]
            found = {name: _resolve(name) for name in theirs}
        finally:
            sys.path[:] = whole
        # If the file's own name is taken, it is loaded under another.
        own = realpath(self._current)
        return any(
            name in imported if place is None else place not in (theirs[name], own)
            for name, place in found.items()
        )

    def _take_stock(self) -> None:
        if self._current is None:
            self._base, self._seen = list(sys.path), set(sys.modules)
            return
        self._paths[self._current] = _without(sys.path, self._lent)
        for name in sys.modules.keys() - self._seen:
            self._seen.add(name)
            # Asking a lazy module for an attribute would load it.
            spec = None if "." in name else inspect.getattr_static(sys.modules[name], "__spec__", None)
            if isinstance(spec, ModuleSpec) and spec.name == name and (place := _location(spec)):
                self._loaded[name] = place, self._current
