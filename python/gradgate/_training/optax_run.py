"""An Optax transformation with the parameters that the harness has given it."""

import inspect
import pickle
from collections.abc import Sequence
from numbers import Real
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from gradgate._adapter.errors import CaseError, Unsupported
from gradgate._adapter.generators import seeded
from gradgate._training.declared import is_transformation
from gradgate._training.optax_step import compiled_step, is_key, on_host, step
from gradgate._training.trainer import Bowl, Entry, Run, Settings, Setup


class OptaxRun(Run):
    def __init__(self, make: Any, options: dict[str, Any], setup: Setup) -> None:
        weights = setup.groups[0].weights
        if len(setup.groups) > 1 or setup.sparse or any(each.permuted or each.frozen for each in weights):
            raise Unsupported("Optax has no groups, layouts, sparse gradients or frozen parameters")
        if any(each.dtype == "float64" for each in weights) and not jax.config.read("jax_enable_x64"):
            raise Unsupported("JAX has float64 switched off")
        self._make, self._options = make, options
        self._transformation, self._rate = self._build(), None
        self._draws = False
        self._names = [each.name for each in weights]
        self._parameters = [
            jax.device_put(each.values.reshape(each.shape).astype(jnp.dtype(each.dtype))) for each in weights
        ]
        self._state = self._transformation.init(self._parameters)

    def _build(self, rate: Any = None) -> Any:
        changed = {} if rate is None else {"learning_rate": rate}
        if is_transformation(self._make) and self._options:
            raise CaseError("a transformation that is already built takes no options; give its function")
        built = self._make if is_transformation(self._make) else self._make(**self._options | changed)
        if not is_transformation(built):
            raise CaseError(f"expected a transformation with init and update, not {type(built).__name__}")
        return built

    def step(self, index: int, seed: int, bowls: Sequence[Bowl]) -> None:
        if any(bowl is None for bowl in bowls):
            raise Unsupported("in JAX every parameter has a gradient")
        shaped = [
            [numpy.array(each.reshape(parameter.shape), parameter.dtype) for each in bowl or ()]
            for parameter, bowl in zip(self._parameters, bowls, strict=True)
        ]

        arguments = (self._parameters, self._state, shaped)
        with seeded(seed):
            compiled = compiled_step((id(self._make), repr(self._options)), self._build, *arguments)
            self._draws = compiled.draws
            if compiled.function is None:
                self._parameters, self._state = step(self._transformation, *arguments)
                return
            try:
                self._parameters, self._state = compiled.function(self._rate, *arguments)
            except jax.errors.ConcretizationTypeError as error:
                raise Unsupported(
                    "the learning rate must be a plain number, so it cannot be changed"
                ) from error

    def has_drawn(self) -> bool:
        return self._draws or any(map(is_key, jax.tree.leaves(self._state)))

    def weights(self) -> list[Entry]:
        named = zip(self._names, self._parameters, strict=True)
        return [Entry("", name, str(each.dtype), numpy.array(each, float)) for name, each in named]

    def state(self) -> list[Entry]:
        entries = []
        for path, leaf in jax.tree_util.tree_leaves_with_path(self._state):
            values, place = on_host(leaf), getattr(path[-1], "idx", None) if path else None
            owned = place is not None and place < len(self._names) and len(path) > 1
            name = jax.tree_util.keystr(path[:-1] if owned else path).lstrip(".")
            owner = self._names[place or 0] if owned else "the optimiser"
            entries.append(Entry(name, owner, str(values.dtype), numpy.array(values, float)))
        return entries

    def save(self) -> bytes:
        """The arrays alone, as a checkpoint library stores them."""
        return pickle.dumps([on_host(leaf) for leaf in jax.tree.leaves(self._state)])

    def load(self, checkpoint: bytes) -> None:
        fresh, structure = jax.tree.flatten(self._state)
        leaves = [
            jax.random.wrap_key_data(saved, impl=jax.random.key_impl(leaf))
            if is_key(leaf)
            else jnp.asarray(saved)
            for leaf, saved in zip(fresh, pickle.loads(checkpoint), strict=True)
        ]
        self._state = jax.tree.unflatten(structure, leaves)

    def settings(self) -> Settings:
        usual = (
            None
            if is_transformation(self._make)
            else inspect.signature(self._make).parameters.get("learning_rate")
        )
        rate = self._options.get("learning_rate", usual and usual.default)
        return {"lr": [float(rate)]} if isinstance(rate, Real) else {}

    def set_rate(self, rate: float) -> None:
        self._rate = jnp.float32(rate)  # As a schedule returns it.
        self._transformation = self._build(self._rate)
