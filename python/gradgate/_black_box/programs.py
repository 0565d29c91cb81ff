"""The ways in which a black box gives its forward and backward."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

from gradgate._black_box import arrays
from gradgate._case.inputs import Inputs
from gradgate._case.layer import Declarations, Example

Arrays = dict[str, Any]


class Program(Protocol):
    def forward(self, copies: Arrays, differentiable: list[str]) -> Arrays:
        """From the inputs to the outputs, both by name. `differentiable` is empty with autograd off."""

    def backward(self, upstream: Arrays) -> Arrays:
        """From the gradient of each floating output to gradients by the names of their slots."""


def _gradients_by_name(returned: object) -> Arrays:
    if isinstance(returned, Mapping):
        return arrays.named(returned)
    by_position = returned if isinstance(returned, tuple | list) else [returned]
    return arrays.named({f"input{place}": gradient for place, gradient in enumerate(by_position)})


class HandWritten:
    """An object with `forward` and `backward` methods, or a function with a declared backward."""

    def __init__(self, layer: Any, declared: Declarations, inputs: Inputs) -> None:
        self._layer, self._declared, self._inputs = layer, declared, inputs
        self._call = Example((), {})

    def forward(self, copies: Arrays, differentiable: list[str]) -> Arrays:
        self._call = args, kwargs = self._inputs.bind(copies)
        if self._declared.forward:
            return arrays.named(self._declared.forward(self._layer, *args, **kwargs), "output")
        return arrays.named(getattr(self._layer, "forward", self._layer)(*args, **kwargs), "output")

    def backward(self, upstream: Arrays) -> Arrays:
        each = tuple(upstream.values())
        if self._declared.backward is None:
            return _gradients_by_name(self._layer.backward(*each))
        args, kwargs = self._call
        return _gradients_by_name(
            self._declared.backward(each[0] if len(each) == 1 else each, *args, **kwargs)
        )


def is_jax_array(value: object) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


@contextmanager
def float64_set(enabled: bool) -> Iterator[None]:
    config = sys.modules["jax"].config
    before = config.jax_enable_x64
    config.update("jax_enable_x64", enabled)
    try:
        yield
    finally:
        config.update("jax_enable_x64", before)


def full_float32() -> AbstractContextManager[Any]:
    """On a GPU, JAX would round the operands of a float32 product to TF32."""
    jax = sys.modules.get("jax")
    return jax.default_matmul_precision("highest") if jax else nullcontext()


def float64_enabled(wanted: bool) -> AbstractContextManager[None]:
    """Unless told otherwise, JAX computes in float32 whatever it is given."""
    return float64_set(True) if wanted and "jax" in sys.modules else nullcontext()
