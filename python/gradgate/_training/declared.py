"""What `gradgate.optimizer` and `gradgate.loop` return."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Iterable
from typing import Any

from gradgate._adapter.errors import CaseError
from gradgate._case.layer import Example, Layer


class Training(Layer):
    """It takes `known_failure` and `expected_warning`, as a layer does."""

    noun = ""
    allowed = frozenset({"known_failures", "expected_warnings"})

    def __init__(self, target: object, keywords: dict[str, Any]) -> None:
        super().__init__(target, Example((), {}))
        self._keywords = keywords

    def _declare(self, **facts: object) -> Layer:
        for name in facts.keys() - self.allowed:
            raise CaseError(f"{name} is a declaration for layers, and does not apply to {self.noun}")
        return super()._declare(**facts)


class Optimizer(Training):
    """What `gradgate.optimizer` returns. Each method declares one thing, and can be chained."""

    noun = "an optimiser"
    allowed = Training.allowed | {"reference", "tolerances"}

    def __init__(self, make: object, options: dict[str, Any]) -> None:
        super().__init__(make, options)
        self._named: dict[str, list[Any]] = {}
        self._guesses = False

    def reference(self, plain: object) -> Optimizer:  # type: ignore[override]
        """The steps are those of `plain(parameters, **options)`, given the same options."""
        self._declared.reference = _require_maker(plain, "reference")
        self._declare(reference=True)
        return self

    def options(self, /, **values: Iterable[Any]) -> Optimizer:
        """Each value is checked in turn, and each option must change the steps.

        With no argument, every option that is True or False is switched, and `weight_decay` and `momentum`
        are changed.
        """
        for name, given in values.items():
            listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
            if not listed:
                raise CaseError(f"options takes a list of values for {name}, not {reprlib.repr(given)}")
            self._named[name] = listed
        self._guesses = not self._named
        return self


class Loop(Training):
    """What `gradgate.loop` returns."""

    noun = "a training loop"


def is_transformation(value: object) -> bool:
    """Whether it has the form of an Optax GradientTransformation."""
    return not isinstance(value, type) and all(
        callable(getattr(value, name, None)) for name in ("init", "update")
    )


def _require_maker(make: object, role: str) -> object:
    if not callable(make) and not is_transformation(make):
        raise CaseError(
            f"{role} takes an optimiser's class, or a function that builds one from parameters, "
            f"not {'an optimiser that is already built' if hasattr(make, 'step') else reprlib.repr(make)}"
        )
    return make


def optimizer(make: object, /, **options: Any) -> Optimizer:
    """An optimiser that `make(parameters, **options)` builds. gradgate supplies parameters and gradients.

    For Optax, `make(**options)` returns the transformation.
    """
    return Optimizer(_require_maker(make, "gradgate.optimizer"), options)


def loop(step: Callable[[int], object], /, **parts: Any) -> Loop:
    """A training loop in which `step(i)` trains once. `parts` are the objects that a checkpoint holds."""
    if not callable(step):
        raise CaseError(f"gradgate.loop takes a function of the step's number, not {reprlib.repr(step)}")
    if not parts:
        raise CaseError("gradgate.loop needs the parts that a checkpoint holds, such as model=model")
    return Loop(step, parts)
