"""A JAX custom_vjp: `gradgate check jax_cumsum.py`. PyTorch is not needed."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

Pair = tuple[jax.Array, jax.Array]


def gated_cumsum(backward: Callable[[Pair, jax.Array], Pair]) -> Any:
    """The running sum of gate * x over the first axis, with the given backward."""
    function = jax.custom_vjp(lambda x, gate: jnp.cumsum(gate * x, axis=0))
    function.defvjp(lambda x, gate: (function(x, gate), (x, gate)), backward)
    return function


def backward(saved: Pair, upstream: jax.Array) -> Pair:
    x, gate = saved
    later = jnp.cumsum(upstream[::-1], axis=0)[::-1]
    return later * gate, (later * x).sum(0)


def inputs() -> dict[str, jax.Array]:
    """gradgate seeds NumPy before each call of a case."""
    return {"x": jnp.asarray(np.random.randn(6, 4)), "gate": jnp.asarray(np.random.rand(4))}


def case() -> tuple[Any, dict[str, jax.Array]]:
    return gated_cumsum(backward), inputs()
