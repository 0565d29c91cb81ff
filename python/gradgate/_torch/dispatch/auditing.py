"""Repeats each operator in float64 on the CPU, to find the first that departs from the reference."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils._pytree import tree_map

from gradgate._adapter.subject import Values
from gradgate._case import tree
from gradgate._core import Pass
from gradgate._torch.dispatch.interception import Interception, Operator
from gradgate._torch.instance import memory
from gradgate._torch.instance.conversion import widest
from gradgate._torch.instance.module_subject import ModuleSubject


class OperatorError(NamedTuple):
    name: str
    backward: bool
    error: float


def _on_reference(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.to("cpu", widest(value.dtype), copy=True)
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return widest(value) if isinstance(value, torch.dtype) else value


def _relative_error(found: Tensor, expected: Tensor) -> float:
    found, expected = _on_reference(memory.dense(found)), memory.dense(expected)
    agree = (found == expected) | (found.isnan() & expected.isnan())
    if agree.all():
        return 0.0
    size = expected.abs().nan_to_num(0, 0, 0).max()
    return float(((found - expected)[~agree].abs().max() / size).nan_to_num(torch.inf))


class _Audit(Interception):
    def __init__(self, errors: list[OperatorError], backward: bool) -> None:
        super().__init__()
        self._errors = errors
        self._backward = backward

    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator.overloadpacket.__name__
        if operator.is_view or "empty" in name or torch.Tag.nondeterministic_seeded in operator.tags:
            return operator(*args, **kwargs)
        reference_args, reference_kwargs = tree_map(_on_reference, (args, kwargs))
        result = operator(*args, **kwargs)
        try:
            expected = tree.arrays(operator(*reference_args, **reference_kwargs))
        except RuntimeError:  # The operator exists only on the device.
            return result
        errors = [
            _relative_error(found, expected[path])
            for path, found in tree.arrays(result).items()
            if found.dtype in memory.FLOATING and path in expected and found.shape == expected[path].shape
        ]
        if errors:
            self._errors.append(OperatorError(operator.name(), self._backward, max(errors)))
        return result


def audit_operators(subject: ModuleSubject, run: Pass, upstream: list[Values]) -> list[OperatorError]:
    errors: list[OperatorError] = []
    copies = subject.copy_inputs(run)
    with _Audit(errors, backward=False):
        subject.evaluate(run, copies)
    tensors = subject.upstream_tensors(upstream)
    with _Audit(errors, backward=True):
        subject.differentiate(tensors)
    return errors
