"""One step of an Optax transformation on gradgate's loss, compiled if that leaves it the same."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy

Build = Callable[..., Any]  # Returns the transformation, given a rate in place of its own or None.

_MOST_KEPT = 16
_compiled: dict[object, "Compiled"] = {}  # Compiling costs more than all the steps, so runs share it.


def is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def on_host(leaf: Any) -> Any:
    return numpy.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)


def step(transformation: Any, parameters: Sequence[Any], state: Any, bowls: Sequence[Any]) -> tuple[Any, Any]:
    """Returns the new parameters and state."""

    def loss(point: Sequence[Any]) -> Any:
        return sum((c * (p - centre) ** 2).sum() for p, (c, centre) in zip(point, bowls, strict=True)) / 2

    gradients = [c * (p - centre) for p, (c, centre) in zip(parameters, bowls, strict=True)]
    extra = {}
    if any(cls.__name__ == "GradientTransformationExtraArgs" for cls in type(transformation).__mro__):
        extra = {"value": loss(parameters), "grad": gradients, "value_fn": loss}
    try:
        updates, state = transformation.update(gradients, state, parameters, **extra)
    except ValueError:
        if not extra:
            raise
        # An estimate of the Hessian wants the loss under this name, which a line search refuses.
        updates, state = transformation.update(gradients, state, parameters, **extra, obj_fn=loss)
    return [(p + u).astype(p.dtype) for p, u in zip(parameters, updates, strict=True)], state


class Compiled(NamedTuple):
    function: Any  # Of the rate or None, and the arguments of `step`. None if it must run as it is written.
    draws: bool
    build: Build  # A key may name objects by their address, which this keeps from being used again.


def _compile(build: Build, *arguments: Any) -> Compiled:
    """Only what can be traced, and traces alike twice. A count that is kept in Python does not."""
    transformation = build(None)
    try:
        first, second = (
            jax.make_jaxpr(lambda *given: step(transformation, *given))(*arguments) for _ in range(2)
        )
        constants = (list(map(on_host, each.consts)) for each in (first, second))
        pure = str(first) == str(second) and all(map(numpy.array_equal, *constants))
    except Exception:  # The plain step will throw too, if this is more than a refusal of tracers.
        return Compiled(None, False, build)
    function = jax.jit(lambda rate, *given: step(build(rate), *given))
    return Compiled(function if pure else None, "random_bits" in str(first), build)


def compiled_step(key: object, build: Build, *arguments: Any) -> Compiled:
    if key not in _compiled:
        if len(_compiled) == _MOST_KEPT:
            _compiled.clear()
        _compiled[key] = _compile(build, *arguments)
    return _compiled[key]
