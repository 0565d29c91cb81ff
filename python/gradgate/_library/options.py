"""The options that a scaffolded case declares."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gradgate._case.guesses import guessed_options, keywords_of
from gradgate._case.options import constructing
from gradgate._library.guesses import size_guesses

# Builds the module and calls it. Returns its state and outputs, or None if the case would not be sound.
Behaviour = Callable[[], list[Tensor] | None]


def _is_switch(values: list[Any], usual: Any) -> bool:
    """Whether another value takes another path through the layer, as a flag or a dropout rate does."""
    return all(type(value) in (bool, str) or (type(value) is float and usual == 0) for value in values)


def _same(one: list[Tensor], other: list[Tensor]) -> bool:
    """But for rounding, which the order of a sum changes under one seed and not under another."""
    return len(one) == len(other) and all(
        x.shape == y.shape and x.dtype == y.dtype and torch.allclose(x, y, atol=0, equal_nan=True)
        for x, y in zip(one, other, strict=True)
    )


def _built_with(
    cls: type, behaviour: Behaviour, calls: list[dict[str, Any]], changes: Mapping[str, Any]
) -> list[Tensor] | None:
    with constructing(cls, changes, calls):
        return behaviour()


def sizes_for_options(cls: type, behaviour: Behaviour) -> dict[str, object]:
    """A switch such as `use_conv` may need a size that is None by default, and has no effect without it."""
    calls: list[dict[str, Any]] = []
    built_with = partial(_built_with, cls, behaviour, calls)
    unset = [each for each in keywords_of(cls).values() if each.default is None]
    sizes = [(each.name, size) for each in unset for size in size_guesses(each)]
    if not sizes or (usual := built_with({})) is None or not calls:
        return {}
    given: dict[str, object] = {}
    for name, (value, *_) in guessed_options(cls, calls[0]).items():
        if type(value) not in (bool, str) or built_with(given | {name: value}) is not None:
            continue
        for more in [given | {key: size} for key, size in sizes if key not in calls[0] | given]:
            if built_with(more | {name: value}) is not None and _same(usual, built_with(more) or []):
                given = more
                break
    return given


def declared_options(cls: type, behaviour: Behaviour) -> str:
    """Such as ".options(bias=[False]).options()".

    A value is named only if it was seen to run and to change something, since the case then promises that.
    The call with no arguments leaves the other keywords to the contract's own guesses.
    """
    calls: list[dict[str, Any]] = []
    built_with = partial(_built_with, cls, behaviour, calls)
    if not keywords_of(cls) or (usual := built_with({})) is None or not calls:
        return ""
    guessed, named = guessed_options(cls, calls[0]), {}
    repeats = bool(guessed) and _same(usual, built_with({}) or [])
    for name, values in guessed.items():
        now = calls[0].get(name, keywords_of(cls)[name].default)
        if repeats and _is_switch(values, now):
            effective = [value for value in values if not _same(usual, built_with({name: value}) or usual)]
            if effective == values:
                named[name] = values
    listed = ", ".join(f"{name}={values!r}".replace("'", '"') for name, values in named.items())
    return (f".options({listed})" if named else "") + (".options()" if guessed.keys() - named else "")
