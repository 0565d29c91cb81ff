"""What the author of a layer meant, as a subject that holds the layer's values."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import replace
from math import prod
from types import MethodType
from typing import Any, cast

import numpy

from gradgate._adapter.errors import CaseError
from gradgate._adapter.subject import Forward, Subject
from gradgate._black_box import is_black_box
from gradgate._case import tree
from gradgate._case.layer import Declarations, Layer
from gradgate._core import Pass

MakeSubject = Callable[[Layer, Declarations], Subject]


def is_case(plain: Any) -> bool:
    """Whether a reference is a case, or a function that returns one, and so takes no layer."""
    if isinstance(plain, Layer | tuple):
        return True
    try:
        parameters = inspect.signature(plain).parameters.values()
    except (TypeError, ValueError):
        return False
    return all(each.default is not each.empty for each in parameters)


class ForwardOnly:
    """A subject whose outputs claim no gradient, since the layer's own backward is not its reference's."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def __getattr__(self, name: str) -> Any:
        return getattr(self._subject, name)

    def forward(self, run: Pass) -> Forward:
        result = self._subject.forward(run)
        return result._replace(outputs=[each._replace(claims_gradient=False) for each in result.outputs])

    def backward(self, upstream: object, layout: str, accumulate: bool) -> None:
        pass


def function_oracle(made: Layer, declared: Declarations, make: MakeSubject) -> Subject:
    """The layer itself, run by `plain(layer, *args, **kwargs)`."""
    target = made._target
    if isinstance(target, MethodType) and tree.is_module(target.__self__) and not declared.forward:
        made = copy.copy(made)
        made._target = target.__self__
    subject = make(made, replace(declared, forward=cast(Callable[..., Any], declared.reference)))
    return cast(Subject, ForwardOnly(subject)) if declared.backward or is_black_box(target) else subject


def _unknown(name: str, names: list[str]) -> CaseError:
    return CaseError(f"the reference has the tensor {name!r}, and the layer has only {', '.join(names)}")


def _graft(own: Any, plain: Any) -> None:
    """Makes one module hold the very tensors of another, so that their ties are the same too."""
    tensors = dict(own.named_parameters(remove_duplicate=False))
    tensors |= own.named_buffers(remove_duplicate=False)
    for path, owner in plain.named_modules(remove_duplicate=False):
        for table in (owner._parameters, owner._buffers):
            for key, tensor in table.items():
                twin = tensors.get(f"{path}.{key}".removeprefix("."))
                if tensor is not None and twin is not None and twin.shape == tensor.shape:
                    table[key] = twin
    if plain.training != own.training:
        plain.train(own.training)


def case_oracle(own: Subject, other: Layer, make: MakeSubject) -> Subject:
    """Another layer, given the values of `own` by name. It may keep buffers of its own."""
    if tree.is_module(own.layer) and tree.is_module(other._target):
        _graft(own.layer, other._target)
    oracle = make(other, other._declared)
    slots = own.slots()
    places = {name: place for place, slot in enumerate(slots) for name in (slot.name, *slot.aliases)}
    for place, slot in enumerate(oracle.slots()):
        if slot.name not in places:
            if slot.role == "buffer":
                continue
            raise _unknown(slot.name, list(places))
        if list(shape := slots[places[slot.name]].shape) != list(slot.shape):
            raise CaseError(
                f"the reference has {slot.name} as {list(slot.shape)}, and the layer as {list(shape)}"
            )
        values = numpy.empty(prod(shape))
        own.read(places[slot.name], 0, values)
        oracle.write(place, 0, values, True)
    oracle.flush_caches()
    return oracle
