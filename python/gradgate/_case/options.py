"""Builds a case's layer with other options, by running the case function with the constructor patched."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from types import MethodType
from typing import Any

from gradgate._adapter.errors import CaseError, Unsupported, is_out_of_memory
from gradgate._case import tree
from gradgate._case.guesses import guessed_options, keywords_of, only_stores
from gradgate._case.layer import Declarations, Example, Layer
from gradgate._case.oracle import is_case
from gradgate._case.parameters import parse_argument
from gradgate._case.sweep import texts_for
from gradgate._library.guard import OutOfTime, guarded

PREFIX = "option."
GUESSES = (
    "*"  # In place of a name: the build declares the guessed options. See contracts/agreement/options.cpp.
)
_MOST_SECONDS = 60

Run = Callable[[], Layer]


def _class_of(target: object) -> type | None:
    """None for a function."""
    owner = target.__self__ if isinstance(target, MethodType) else target
    plain = inspect.isroutine(owner) or isinstance(owner, type | functools.partial)
    has_constructor = any(inspect.isfunction(vars(base).get("__init__")) for base in type(owner).__mro__)
    return type(owner) if has_constructor and not plain else None


def _takes(cls: type, name: str) -> bool:
    own = inspect.signature(inspect.getattr_static(cls, "__init__")).parameters.values()
    return name in keywords_of(cls) or any(each.kind == each.VAR_KEYWORD for each in own)


@contextmanager
def constructing(cls: type, changes: Mapping[str, Any], calls: list[dict[str, Any]]) -> Iterator[None]:
    """Changes the arguments of `cls(...)`, but not where an instance builds others as its parts."""
    original, own = inspect.getattr_static(cls, "__init__"), "__init__" in vars(cls)
    positional = [
        each.name
        for each in list(inspect.signature(original).parameters.values())[1:]
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    inside = False

    @functools.wraps(original)
    def init(self: Any, /, *args: Any, **kwargs: Any) -> None:
        nonlocal inside
        if inside or type(self) is not cls:
            original(self, *args, **kwargs)
            return
        placed = dict(zip(positional, args, strict=False))
        calls.append(placed | kwargs)
        args = (*(changes.get(name, value) for name, value in placed.items()), *args[len(placed) :])
        inside = True
        try:
            original(self, *args, **kwargs | {name: x for name, x in changes.items() if name not in placed})
        finally:
            inside = False

    type.__setattr__(cls, "__init__", init)
    try:
        yield
    finally:
        if own:
            type.__setattr__(cls, "__init__", original)
        else:
            type.__delattr__(cls, "__init__")


def _reference_class(declared: Declarations) -> type | None:
    plain = declared.reference
    built = plain._target if isinstance(plain, Layer) else plain[0] if isinstance(plain, tuple) else plain
    return type(built) if tree.is_module(built) or tree.is_jax_module(built) else None


@contextmanager
def _harmless() -> Iterator[None]:
    """Guessed arguments may make a constructor download, write, or run for long."""
    effects: list[str] = []
    try:
        with guarded(_MOST_SECONDS) as effects:
            yield
    except (OutOfTime, PermissionError) as error:
        raise Unsupported(str(error)) from None
    except Exception as error:
        if is_out_of_memory(error):
            raise Unsupported("it takes too much memory") from None
        if not effects:
            raise
    if effects:
        raise Unsupported(effects[0])


@contextmanager
def _passing_on(cls: type, changes: Mapping[str, Any]) -> Iterator[None]:
    """A keyword of a base is no option of a class that gives the base that argument itself."""
    own = inspect.signature(inspect.getattr_static(cls, "__init__")).parameters
    try:
        yield
    except TypeError as error:
        if changes.keys() <= own.keys():
            raise
        raise Unsupported(f"{cls.__name__} does not pass it on to its base: {error}") from None


class Options:
    """The options of one case, for one set of its function's arguments."""

    def __init__(self, run: Run) -> None:
        usual = run()
        self.named = usual._declared.options
        self._class = _class_of(usual._target)
        self._reference = _reference_class(usual._declared)
        plain = usual._declared.reference
        self._separate = plain is not None and self._reference is None and is_case(plain)
        self._guessed: dict[str, dict[str, Any]] = {}

    def _declaring_guesses(self, run: Run, which: str) -> Layer:
        cls, calls = self._class, list[dict[str, Any]]()
        with ExitStack() as stack:
            if cls is not None:
                stack.enter_context(constructing(cls, {}, calls))
            made = run()
        # A layer that was built before the case function ran cannot be built again.
        found = guessed_options(cls, calls[0]) if cls and calls else {}
        self._guessed.update({name: texts_for(values) for name, values in found.items()})
        chosen = [name for name in found if which == "all" or (cls and only_stores(cls, name))]
        options = [{"name": name, "values": list(self._guessed[name])} for name in chosen]
        return _with(made, facts=made._declared.facts | {"options": options})

    def build(self, run: Run, texts: Mapping[str, str]) -> Layer:
        if GUESSES in texts:
            return self._declaring_guesses(run, texts[GUESSES])
        tables = self._guessed | self.named
        changes = {name: tables.get(name, {}).get(text, parse_argument(text)) for name, text in texts.items()}
        if self._class is None:
            made = run()
            examples = [Example(args, kwargs | changes) for args, kwargs in made._declared.examples]
            return _with(made, examples=examples)
        calls: list[dict[str, Any]] = []
        shared = not self._separate and all(_takes(self._reference or self._class, name) for name in changes)
        with ExitStack() as stack:
            stack.enter_context(constructing(self._class, changes, calls))
            if shared and self._reference not in (None, self._class):
                stack.enter_context(constructing(self._reference or self._class, changes, []))
            if not changes.keys() <= self.named.keys():
                stack.enter_context(_harmless())
                stack.enter_context(_passing_on(self._class, changes))
            made = run()
        if not calls:
            raise CaseError("options builds the layer again, so the case function must call its constructor")
        # A reference that lacks the option cannot say what it means.
        return made if shared else _with(made, facts=made._declared.facts | {"reference": False})


def _with(made: Layer, **changes: Any) -> Layer:
    """A copy, since the case function may return the same object each time."""
    other = copy.copy(made)
    other._declared = replace(made._declared, **changes)
    return other


def require_known_options(made: Layer, parameters: list[str]) -> None:
    cls = _class_of(made._target)
    for name in made._declared.options:
        if cls is not None and name not in parameters and not _takes(cls, name):
            choices = ", ".join([*keywords_of(cls), *parameters]) or "none"
            raise CaseError(
                f"options names {name!r}, which neither {cls.__name__} nor the case function takes; "
                f"they take {choices}"
            )
