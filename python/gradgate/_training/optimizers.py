"""Builds an optimiser with the options that the harness asks for, in whichever framework it is written."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy

from gradgate._adapter.errors import Unsupported
from gradgate._adapter.generators import seeded
from gradgate._adapter.subject import class_name
from gradgate._case.parameters import parse_argument
from gradgate._training.declared import Optimizer, is_transformation
from gradgate._training.trainer import Group, Run, Setup, Trainer, Weight

# These need a device or a graph that gradgate does not supply, or `parity` switches them itself.
_NOT_GUESSED = frozenset({"capturable", "differentiable", "foreach", "fused", "maximize"})


def _signature(make: Any) -> Mapping[str, inspect.Parameter]:
    with suppress(TypeError, ValueError):
        return inspect.signature(make).parameters
    return {}


def _takes_parameters(make: Any, options: Mapping[str, Any]) -> bool:
    """An Optax transformation is built from its options alone."""
    if is_transformation(make) or str(getattr(make, "__module__", "")).partition(".")[0] == "optax":
        return False
    try:
        inspect.signature(make).bind(**options)
        return not is_transformation(make(**options))
    except (TypeError, ValueError):
        return True


def _other_value(name: str, value: object) -> object:
    """None if there is no fair guess: most numbers act only beside some other option."""
    if isinstance(value, bool):
        return not value
    if name in ("weight_decay", "momentum") and isinstance(value, int | float):
        return value / 2 or 0.1
    return None


def _labelled(values: list[Any]) -> dict[str, Any]:
    """Each value under a text that is the same in every process."""
    labelled: dict[str, Any] = {}
    for place, value in enumerate(values):
        label = getattr(value, "__name__", None) or repr(value)
        labelled[f"<value {place}>" if label in labelled or " at 0x" in label else label] = value
    return labelled


class OptimizerTrainer(Trainer):
    def __init__(self, made: Optimizer, engine: str) -> None:
        self._made, self._engine = made, engine
        self._values = {name: _labelled(values) for name, values in made._named.items()}
        options = [{"name": name, "values": list(values)} for name, values in self._values.items()]
        super().__init__(made._declared.facts | {"options": options, "guess_options": made._guesses})

    def guessed_options(self) -> dict[str, list[str]]:
        given = {name: each.default for name, each in _signature(self._made._target).items()}
        given |= self._made._keywords
        return {
            name: [repr(value), repr(other)]
            for name, value in given.items()
            if name not in _NOT_GUESSED and (other := _other_value(name, value)) is not None
        }

    def takes(self, option: str) -> bool:
        return option in _signature(self._made._target) or option in self._made._keywords

    def layer_classes(self) -> list[str]:
        make = getattr(self._made._target, "func", self._made._target)
        if isinstance(make, type):
            return [class_name(make)]
        if not _takes_parameters(make, self._made._keywords):
            return []
        matrix = Weight("parameter 0", [6, 4], numpy.ones(24), "float32", permuted=False, frozen=False)
        return self.start(Setup([Group([matrix], {})], {}, False, False, False, False, 0)).classes()

    def start(self, setup: Setup) -> Run:
        make = self._made._declared.reference if setup.reference else self._made._target
        options = self._made._keywords | {
            name: self._values.get(name, {}).get(text, parse_argument(text))
            for name, text in setup.options.items()
        }
        if _takes_parameters(make, options):
            from gradgate._training.torch_run import TorchRun

            with seeded(setup.seed):
                return TorchRun(make, options, setup, self._engine)
        if self._engine != "reference":
            raise Unsupported(f"only PyTorch optimisers can be moved to the engine {self._engine}")
        from gradgate._training.optax_run import OptaxRun

        with seeded(setup.seed):
            return OptaxRun(make, options, setup)
