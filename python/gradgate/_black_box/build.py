"""Makes a black-box subject from what a case returned."""

import sys
from dataclasses import replace
from operator import methodcaller
from typing import Any

from gradgate._adapter.errors import CaseError
from gradgate._black_box import arrays
from gradgate._black_box.places import Places
from gradgate._black_box.programs import HandWritten, float64_enabled, is_jax_array
from gradgate._black_box.subject import BlackBoxSubject, own_copy
from gradgate._case import tree
from gradgate._case.inputs import Inputs, named_arrays
from gradgate._case.layer import Declarations


def is_black_box(value: object) -> bool:
    """Whether this is an object with `forward` and `backward` methods of its own."""
    if isinstance(value, type) or tree.is_module(value):
        return False
    return callable(getattr(value, "forward", None)) and callable(getattr(value, "backward", None))


def uses_jax(layer: object) -> bool:
    return "jax" in sys.modules and any(
        is_jax_array(part) or tree.is_jax_module(part) for _, part in tree.walk(layer)
    )


def black_box_subject(layer: Any, declared: Declarations, example: int, float64: bool) -> BlackBoxSubject:
    given = declared.examples[example]
    by_hand = is_black_box(layer) or declared.backward
    if not by_hand and (uses_jax(layer) or any(map(is_jax_array, named_arrays(given).values()))):
        from gradgate._black_box.jax.subject import JaxSubject

        return JaxSubject(layer, declared, given, float64)
    if not by_hand and not declared.facts.get("forward_only"):
        raise CaseError(
            "the inputs are neither PyTorch's nor JAX's, so the case must give the backward: "
            "gradgate.layer(function, *inputs).backward(lambda upstream, *inputs: ...), "
            "or say that there is none with .forward_only()"
        )
    if declared.flush is None and hasattr(layer, "flush"):
        declared = replace(declared, flush=methodcaller("flush"))
    with float64_enabled(float64):
        inputs = Inputs(given, own_copy)
        for holder in (layer, inputs.masters) if float64 else ():
            places = Places(holder)
            for array in {id(array): array for array in tree.arrays(holder).values()}.values():
                places.replace(array, arrays.widened(array))
    return BlackBoxSubject(layer, declared, inputs, float64, HandWritten(layer, declared, inputs))
