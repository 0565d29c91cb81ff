"""The function of jax_cumsum.py, with a backward that is one step short."""

from typing import Any

import jax
from jax_cumsum import Pair, backward, gated_cumsum, inputs


def short_backward(saved: Pair, upstream: jax.Array) -> Pair:
    for_x, for_gate = backward(saved, upstream)
    return for_x.at[-1].set(0), for_gate


def case() -> tuple[Any, dict[str, jax.Array]]:
    return gated_cumsum(short_backward), inputs()
