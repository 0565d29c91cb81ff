"""The ways in which a black box gives its forward and backward."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

from gradgate._black_box import arrays
from gradgate._inputs import Inputs
from gradgate._layer import Declarations, Example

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


class JaxFunction:
    """A function of JAX arrays, whose backward is the one that `jax.vjp` gives."""

    def __init__(self, function: Any, inputs: Inputs) -> None:
        self._function, self._inputs = function, inputs
        self._pullback: Any = None

    def forward(self, copies: Arrays, differentiable: list[str]) -> Arrays:
        jax = sys.modules["jax"]
        names: list[str] = []  # JAX sorts the keys of dictionaries.

        def call(moving: Arrays) -> tuple[Arrays, Arrays]:
            args, kwargs = self._inputs.bind(copies | moving)
            leaves = jax.tree_util.tree_leaves_with_path(self._function(*args, **kwargs))
            outputs = {f"output{jax.tree_util.keystr(path)}": jax.numpy.asarray(y) for path, y in leaves}
            names[:] = outputs
            inexact = {
                name: y for name, y in outputs.items() if jax.numpy.issubdtype(y.dtype, jax.numpy.inexact)
            }
            return inexact, {name: y for name, y in outputs.items() if name not in inexact}

        moving = {name: copies[name] for name in differentiable}
        if moving:
            floating, self._pullback, others = jax.vjp(call, moving, has_aux=True)
        else:
            floating, others = call(moving)
        return {name: (floating | others)[name] for name in names}

    def backward(self, upstream: Arrays) -> Arrays:
        # For complex numbers JAX's gradient is the conjugate of the one over real and imaginary parts.
        (gradients,) = self._pullback({name: each.conj() for name, each in upstream.items()})
        return {name: gradient.conj() for name, gradient in gradients.items()}


def is_jax_array(value: object) -> bool:
    return "jax" in sys.modules and isinstance(value, sys.modules["jax"].Array)


@contextmanager
def float64_enabled(wanted: bool) -> Iterator[None]:
    """Unless told otherwise, JAX computes in float32 whatever it is given."""
    jax = sys.modules.get("jax")
    if not wanted or jax is None or jax.config.jax_enable_x64:
        yield
        return
    jax.config.update("jax_enable_x64", True)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", False)
