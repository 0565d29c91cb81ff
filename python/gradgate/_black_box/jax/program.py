"""A JAX layer as a pure function of named arrays, whose backward is the one that `jax.vjp` gives."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy

from gradgate._black_box.jax.compiling import compiled
from gradgate._black_box.jax.cuts import with_cuts_held
from gradgate._black_box.jax.holdings import Holdings
from gradgate._black_box.jax.modules import is_inexact, is_key, is_slot
from gradgate._black_box.programs import Arrays
from gradgate._case.inputs import Inputs
from gradgate._case.layer import Declarations

Outputs = tuple[Arrays, Arrays]  # What the layer returned, and its buffers afterwards.


def _readable(output: Any) -> Any:
    array = jnp.asarray(output)
    if is_key(array):
        return jax.random.key_data(array)
    return array if is_slot(array) else array.astype(jnp.float32 if is_inexact(array) else jnp.int32)


def _among_others(array: Any, axis: int) -> Any:
    """The second of three along a new axis. The others are scaled, which keeps signs, order and symmetry."""
    other = jax.lax.stop_gradient(array)
    return jnp.stack([other * 0.875, array, other * 0.75], axis)


class JaxProgram:
    def __init__(self, held: Holdings, declared: Declarations, inputs: Inputs) -> None:
        self.held = held
        self.mode: str | None = None
        self.mode_keywords: Callable[[str | None], dict[str, bool]] = lambda mode: {}
        self.seed = 0
        self.eager = False
        self.mapped_axis: int | None = None
        self.undifferentiated: list[str] = []
        # For the next forward only: "recording_cuts", "holding_estimators" or "holding_cuts".
        self.cutting = ""
        self._point: Arrays = {}  # What the forward that recorded its cuts was given.
        self._declared, self._inputs = declared, inputs
        self._first_forward = declared.forward
        self._shipped_x64 = bool(jax.config.jax_enable_x64)
        self._shipped: dict[str, Any] = {}  # The type of each array before widening.
        self._widening: dict[Any, Any] = {}
        self._compiled: dict[Any, Callable[..., Any]] = {}
        self._last: tuple[Arrays, Arrays, Any] = ({}, {}, None)

    def note_shipped_types(self) -> None:
        """Before the arrays are widened."""
        self._shipped = {name: x.dtype for name, x in (self.held.arrays() | self._inputs.masters).items()}
        narrow = {
            numpy.dtype("float32"),
            *(t for t in self._shipped.values() if jnp.issubdtype(t, jnp.floating)),
        }
        self._widening = dict.fromkeys(sorted(narrow - {numpy.dtype(float)}, key=str), numpy.dtype(float))
        self._widening[numpy.dtype("complex64")] = numpy.dtype(complex)

    def forget(self) -> None:
        """The layer may trace to another program from now on."""
        self._compiled.clear()

    def traced(self) -> Any:
        """Throws if the layer needs concrete values."""
        arrays = self.held.arrays() | self._inputs.masters
        return jax.make_jaxpr(lambda given: self._invoke(given, numpy.uint32(0)))(arrays)

    def _invoke(self, arrays: Arrays, seed: Any) -> Outputs:
        if (axis := self.mapped_axis) is None:
            return self._call(arrays, seed)
        floating = {name: arrays[name] for name in self._inputs.masters if is_inexact(arrays[name])}
        stacked = {name: _among_others(x, min(axis, x.ndim)) for name, x in floating.items()}
        axes = {name: min(axis, x.ndim) for name, x in floating.items()}
        results = jax.vmap(lambda member: self._call(arrays | member, seed), (axes,))(stacked)
        own: Outputs = jax.tree_util.tree_map(lambda y: y[1], results)
        return own

    def _call(self, arrays: Arrays, seed: Any) -> Outputs:
        arrays = arrays | {name: jax.lax.stop_gradient(arrays[name]) for name in self.undifferentiated}
        built = self.held.build(arrays, self.mode, jax.random.key(seed) if self.held.modules else None)
        layer, (args, kwargs) = self.held.assemble(built, arrays, self._inputs.bind(arrays))
        call = partial(self._declared.forward, layer) if self._declared.forward else layer
        returned, buffers = self.held.take_state(built, call(*args, **kwargs | self.mode_keywords(self.mode)))
        leaves = jax.tree_util.tree_leaves_with_path(returned)
        # JAX would sort the keys of a plain dictionary.
        return OrderedDict((f"output{jax.tree_util.keystr(at)}", _readable(y)) for at, y in leaves), buffers

    def _linearised(self, moving: Arrays, fixed: Arrays, seed: Any) -> tuple[Any, Outputs]:
        def call(moving: Arrays) -> tuple[Arrays, Outputs]:
            outputs, buffers = self._invoke(fixed | moving, seed)
            return {name: y for name, y in outputs.items() if is_inexact(y)}, (outputs, buffers)

        _, pullback, outputs = jax.vjp(call, moving, has_aux=True)
        return pullback, outputs

    def _forward(self, moving: Arrays, fixed: Arrays, seed: Any) -> Outputs:
        return self._linearised(moving, fixed, seed)[1] if moving else self._invoke(fixed, seed)

    def _holding_estimators(self, point: Arrays, arrays: Arrays, seed: Any) -> Any:
        return with_cuts_held(partial(self._invoke, seed=seed), point, arrays, every_cut=False)

    def _holding_cuts(self, point: Arrays, arrays: Arrays, seed: Any) -> Any:
        return with_cuts_held(partial(self._invoke, seed=seed), point, arrays, every_cut=True)

    def can_hold_cuts(self) -> bool:
        """That takes `vmap`, which a callback or a custom primitive may refuse."""
        arrays = self.held.arrays() | self._inputs.masters
        try:
            jax.eval_shape(lambda given: self._holding_cuts(given, given, numpy.uint32(0)), arrays)
        except Exception:
            return False
        return True

    def _backward(self, moving: Arrays, fixed: Arrays, seed: Any, upstream: Arrays) -> Arrays:
        pullback, (outputs, _) = self._linearised(moving, fixed, seed)
        # For complex numbers JAX's gradient is the conjugate of the one over real and imaginary parts.
        (gradients,) = pullback({name: g.astype(outputs[name].dtype).conj() for name, g in upstream.items()})
        return {name: gradient.conj() for name, gradient in gradients.items()}

    def _run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if self.eager or self._declared.forward is not self._first_forward:
            return function(*jax.tree_util.tree_map(jnp.array, arguments))  # It may donate them.
        leaves, structure = jax.tree_util.tree_flatten(arguments)
        key = (function, self.mode, structure, *self.undifferentiated, *((x.shape, x.dtype) for x in leaves))
        if key not in self._compiled:
            shipped = jax.tree_util.tree_map_with_path(self._as_shipped, arguments)
            made = compiled(function, arguments, shipped, self._widening, self._shipped_x64)
            self._compiled[key] = made
            if made is function:
                self._compiled[key] = lambda *given: function(*jax.tree_util.tree_map(jnp.array, given))
        return self._compiled[key](*arguments)

    def _as_shipped(self, path: Any, array: Any) -> Any:
        """An upstream gradient has no shipped type, and `_backward` casts it to its output's."""
        narrow = numpy.dtype("complex64" if array.dtype == complex else "float32")
        unknown = narrow if is_inexact(array) and not self._shipped_x64 else array.dtype
        return jax.ShapeDtypeStruct(array.shape, self._shipped.get(getattr(path[-1], "key", ""), unknown))

    def forward(self, copies: Arrays, differentiable: list[str]) -> Arrays:
        fixed = self.held.arrays() | copies
        moving = {name: fixed.pop(name) for name in differentiable}
        self._last = (moving, fixed, numpy.uint32(self.seed % 2**32))
        cutting, self.cutting = self.cutting, ""
        if cutting == "recording_cuts":
            self._point = {name: jnp.array(x) for name, x in (fixed | moving).items()}
        if cutting.startswith("holding"):
            held = self._holding_cuts if cutting == "holding_cuts" else self._holding_estimators
            outputs, buffers = self._run(held, self._point, fixed | moving, self._last[2])
        else:
            outputs, buffers = self._run(self._forward, *self._last)
        self.held.tables["buffer"].update(buffers)
        return dict(outputs)

    def backward(self, upstream: Arrays) -> Arrays:
        return dict(self._run(self._backward, *self._last, upstream)) if self._last[0] else {}
