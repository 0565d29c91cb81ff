"""A float64 copy of a function and its arguments, on which PyTorch's gradient check can run."""

from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import torch
from torch import Tensor

from gradgate._adapter.generators import seeded
from gradgate._case import tree
from gradgate._torch.instance.conditions import Conditions
from gradgate._torch.instance.conversion import TorchReplica, convert, widest

_NARROW = frozenset({torch.float16, torch.bfloat16, torch.float32, torch.complex64})
_NUDGE = 2**-16  # A step that leaves a special point. A millionth of it is too small for float32 to hold.


def _floating(holder: object) -> list[Tensor]:
    found = tree.arrays(holder).values()
    return [x for x in found if isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())]


def _values(holder: object) -> Tensor:
    parts = [x.detach().to_dense().cpu().to(torch.complex128).flatten() for x in _floating(holder)]
    return torch.view_as_real(torch.cat(parts))


class Widened:
    def __init__(self, func: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self.func, self.args = func, args
        # Whether the original has narrow inputs, or its forward casts to a narrow type.
        self.rounds = any(x.requires_grad and widest(x.dtype) != x.dtype for x in _floating(args))
        # Whether the copy runs, and computes in float64 throughout. A foreign kernel may not.
        self.is_exact = False
        with suppress(Exception):
            self.func, self.args = TorchReplica()((func, args))
            convert(_floating((self.func, self.args)), True, None)
            original, original_args = TorchReplica()((func, args))
            with seeded(0):
                narrow = _values(original(*original_args))
            wide = self._run(0)
            self.rounds = self.rounds or not torch.equal(narrow, wide)
            # Where float32 remains, two nudges that it cannot tell apart give the same outputs.
            self.is_exact = not torch.equal(self._run(_NUDGE), self._run(_NUDGE * (1 + 2**-20)))

    def conditions(self) -> AbstractContextManager[None]:
        """Within it, the function's own casts to a narrow type give float64."""
        return Conditions([], _NARROW, torch.float64, float32=False, on_device=False)(0)

    def _run(self, nudge: float) -> Tensor:
        func, args = TorchReplica()((self.func, self.args))
        for x in _floating(args):
            if x.requires_grad and x.layout is torch.strided:
                x.detach().add_(nudge * x.detach().abs().clamp(min=1))
        with self.conditions():
            returned = func(*args)
        return _values(returned)
