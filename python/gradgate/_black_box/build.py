"""Makes a black-box subject from what a case returned."""

from dataclasses import replace
from operator import methodcaller
from typing import Any

from gradgate import _tree
from gradgate._black_box import arrays
from gradgate._black_box.programs import float64_enabled, is_jax_array
from gradgate._black_box.subject import BlackBoxSubject, own_copy
from gradgate._errors import CaseError
from gradgate._inputs import Inputs, named_arrays
from gradgate._layer import Declarations


def is_black_box(value: object) -> bool:
    """Whether this is an object with `forward` and `backward` methods of its own."""
    if isinstance(value, type) or _tree.is_module(value):
        return False
    return callable(getattr(value, "forward", None)) and callable(getattr(value, "backward", None))


def black_box_subject(layer: Any, declared: Declarations, example: int, float64: bool) -> BlackBoxSubject:
    given = declared.examples[example]
    if not (is_black_box(layer) or declared.backward or any(map(is_jax_array, named_arrays(given).values()))):
        raise CaseError(
            "the inputs are neither PyTorch's nor JAX's, so the case must give the backward: "
            "gradgate.layer(function, *inputs).backward(lambda upstream, *inputs: ...)"
        )
    if declared.flush is None and hasattr(layer, "flush"):
        declared = replace(declared, flush=methodcaller("flush"))
    with float64_enabled(float64):
        inputs = Inputs(given, own_copy)
        for holder in (layer, inputs.masters) if float64 else ():
            arrays.rebind(
                holder, {id(array): arrays.widened(array) for array in _tree.arrays(holder).values()}
            )
    return BlackBoxSubject(layer, declared, inputs, float64)
