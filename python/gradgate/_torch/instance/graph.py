"""Runs and reads the autograd graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

_LOOKUPS = ("EmbeddingBackward0", "EmbeddingBagBackward0")


def run_backward(outputs: Sequence[Tensor], upstream: Sequence[Tensor], retain: bool = False) -> None:
    """As torch.autograd.backward, which would suspend the promotion of casts and import SymPy."""
    engine = torch.autograd.Variable._execution_engine
    engine.run_backward(
        tuple(outputs), tuple(upstream), retain, False, (), allow_unreachable=True, accumulate_grad=True
    )


@dataclass
class Summary:
    leaves: dict[int, Tensor] = field(default_factory=dict)  # Every tensor that backward reaches, by id.
    padding_rows: dict[int, int] = field(default_factory=dict)  # Of those that are embedding tables.
    functions: set[Any] = field(default_factory=set)  # The classes of its custom autograd Functions.
    lacks_derivative: bool = False  # Some operator has none.


def _table_of(lookup: Any) -> Tensor | None:
    node = lookup.next_functions[0][0]
    while node is not None and node.name() in ("CloneBackward0", "torch::autograd::CopyBackwards"):
        node = node.next_functions[-1][0]
    return getattr(node, "variable", None)


def summarise(outputs: Iterable[Tensor]) -> Summary:
    found = Summary()
    pending: list[Any] = []
    for output in outputs:
        if output.grad_fn is not None:
            pending.append(output.grad_fn)
        elif output.requires_grad:
            found.leaves[id(output)] = output
    seen = set(pending)
    while pending:
        node = pending.pop()
        kind = type(node).__name__
        if kind == "AccumulateGrad":
            found.leaves[id(node.variable)] = node.variable
        elif hasattr(node, "_forward_cls"):
            found.functions.add(node._forward_cls)
        elif kind == "NotImplemented":
            found.lacks_derivative = True
        elif kind in _LOOKUPS:
            table = _table_of(node)
            if table is not None and 0 <= node._saved_padding_idx < len(table):
                found.padding_rows[id(table)] = node._saved_padding_idx
        for following, _ in node.next_functions:
            if following is not None and following not in seen:
                seen.add(following)
                pending.append(following)
    return found


class Ancestry:
    """Tells which of some leaves, given by id, lie behind a tensor. It visits each node once in all."""

    def __init__(self, leaves: set[int]) -> None:
        self._leaves = leaves
        self._behind: dict[Any, frozenset[int]] = {}

    def leaves_behind(self, tensor: Tensor) -> frozenset[int]:
        if tensor.grad_fn is None:
            return frozenset({id(tensor)} & self._leaves)
        pending: list[Any] = [tensor.grad_fn]
        while pending:
            node = pending[-1]
            earlier = [each for each, _ in node.next_functions if each is not None]
            if unknown := [each for each in earlier if each not in self._behind]:
                pending += unknown
                continue
            own = {id(node.variable)} & self._leaves if type(node).__name__ == "AccumulateGrad" else ()
            self._behind[pending.pop()] = frozenset(own).union(*(self._behind[each] for each in earlier))
        return self._behind[tensor.grad_fn]

    def forget(self) -> None:
        """Lets go of the graph."""
        self._behind.clear()
