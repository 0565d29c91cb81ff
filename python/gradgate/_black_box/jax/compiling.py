"""Compiles each distinct program once, however many instances of a layer trace to it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from gradgate._black_box.jax import jaxprs
from gradgate._black_box.programs import float64_set

_MOST_PROGRAMS = 256
_programs: dict[tuple[bytes, bool], Callable[..., Any]] = {}


def _trace(function: Callable[..., Any], arguments: Any) -> tuple[Any, Any]:
    # JAX remembers the traces of a function, and this one's meaning depends on more than its arguments.
    program, shapes = jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arguments)
    return program, jax.tree_util.tree_structure(shapes)


def _finish(program: Any, outputs: Any, arguments: Any, widening: jaxprs.Widening) -> Callable[..., Any]:
    key = (jaxprs.digest(program) + repr(widening).encode(), jax.config.jax_enable_x64)
    if key not in _programs:
        if len(_programs) == _MOST_PROGRAMS:
            del _programs[next(iter(_programs))]
        flat = jax.jit(jaxprs.widened(program, widening) if widening else jaxpr_as_fun(program))
        flat.lower(*jax.tree_util.tree_leaves(arguments))  # Throws now, if it is going to.
        _programs[key] = flat
    compiled = _programs[key]
    return lambda *given: outputs.unflatten(compiled(*jax.tree_util.tree_leaves(given)))


def compiled(
    function: Callable[..., Any], arguments: Any, shipped: Any, widening: jaxprs.Widening, shipped_x64: bool
) -> Callable[..., Any]:
    """`shipped` are the arguments in the types that they had before `widening`.

    A function that cannot be traced, such as one that branches on a value, is returned as it is.
    """
    native = None
    with suppress(Exception):
        native = _trace(function, arguments)
    if widening and (native is None or jaxprs.needs_widening(native[0], widening)):
        with suppress(Exception):
            with float64_set(shipped_x64):
                narrow = _trace(function, shipped)
            return _finish(*narrow, arguments, widening)
    if native is not None:
        with suppress(Exception):
            return _finish(*native, arguments, {})
    return function
