"""The values over which a case function's keyword parameters range."""

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, TypeVar

from gradgate._adapter.errors import CaseError
from gradgate._case.parameters import parameters_of, parse_argument

F = TypeVar("F", bound=Callable[..., object])
_MOST_VALUES = 100_000


class Swept(NamedTuple):
    name: str
    values: dict[str, Any]  # Each under the text that `--set` takes for it.
    usual: str


def _text(value: Any) -> str | None:
    """The same in every process. None if the value has no such name."""
    if isinstance(value, str):
        return value if value.isprintable() and parse_argument(value) == value else repr(value)
    text = str(getattr(value, "__name__", value))
    return text if len(text) <= 60 and text.isprintable() and " at 0x" not in text else None


def _is_same(one: Any, other: Any) -> bool:
    plain = isinstance(one, str | Real | tuple | list) and type(one) is type(other)
    return one is other or (plain and repr(one) == repr(other))


def listed_values(method: str, name: str, given: Iterable[Any]) -> list[Any]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise CaseError(f"{method} takes a list or a range of values for {name}, not {given!r}")
    listed = list(islice(given, _MOST_VALUES + 1))
    if not 0 < len(listed) <= _MOST_VALUES:
        raise CaseError(f"{method} takes from 1 to {_MOST_VALUES} values for {name}")
    if isinstance(given, set | frozenset):  # Its order differs between processes.
        listed.sort(key=lambda value: _text(value) or "")
    return listed


def texts_for(listed: Iterable[Any]) -> dict[str, Any]:
    """Each value under the text that `--set` takes for it."""
    values: dict[str, Any] = {}
    for place, value in enumerate(listed):
        text = _text(value) or f"{type(value).__name__}#{place}"
        values[text if _is_same(values.get(text, value), value) else f"{text}#{place}"] = value
    return values


def _swept(name: str, given: Iterable[Any], usual: Any) -> Swept:
    listed = listed_values("sweep", name, given)
    if not any(_is_same(usual, value) for value in listed):
        listed.insert(0, usual)
    if all(isinstance(value, Real) for value in listed):
        listed.sort()
    values = texts_for(listed)
    return Swept(name, values, next(text for text, value in values.items() if _is_same(usual, value)))


def sweep(**values: Iterable[Any]) -> Callable[[F], F]:
    """Decorates a case function, whose keyword parameters then range over these. Its defaults come first."""

    def decorate(factory: F) -> F:
        known, signature = parameters_of(factory), inspect.signature(factory)
        swept = {each.name: each for each in sweep_of(factory)}
        for name, given in values.items():
            if name not in known:
                choices = f"choose from {', '.join(known)}" if known else "it has none"
                raise CaseError(f"sweep names {name!r}, which the case function does not take; {choices}")
            if (usual := signature.parameters[name].default) is inspect.Parameter.empty:
                raise CaseError(f"sweep needs a default for {name}, since the defaults are the first point")
            swept[name] = _swept(name, given, usual)
        vars(factory)["gradgate_sweep"] = list(swept.values())
        return factory

    return decorate


def sweep_of(factory: Callable[..., object]) -> list[Swept]:
    """Without the parameters that a partial call has set."""
    if isinstance(factory, partial):
        free = parameters_of(factory.func)[len(factory.args) :]
        return [
            each for each in sweep_of(factory.func) if each.name in free and each.name not in factory.keywords
        ]
    return list(getattr(factory, "gradgate_sweep", ()))


def arguments_at(swept: list[Swept], parameters: dict[str, str]) -> dict[str, object]:
    tables = {each.name: each.values for each in swept}
    return {
        name: tables[name][text] if text in tables.get(name, ()) else parse_argument(text)
        for name, text in parameters.items()
    }
