"""Recognises a straight-through estimator in the dataflow of a forward, whatever its framework.

The idiom is `a + (b - a).detach()` or `b + a - a.detach()`, in any order, where `b` is flat in `a`.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

_DEEPEST_SUM = 6


@dataclass(eq=False, slots=True)
class Node:
    """One value that the forward computed."""

    size: int
    stepped: bool = False  # A rounding, a comparison, a lookup or a draw lies somewhere behind it.
    parents: Sequence["Node"] = ()  # Those that it follows smoothly.
    terms: Sequence[tuple[int, "Node"]] = ()  # If it is a sum, with their signs.
    cut: Hashable = None  # Names the cut that made it from its one term.

    def cut_off(self, name: Hashable) -> "Node":
        return Node(self.size, self.stepped, [self], [(1, self)], name)

    def remainder(self) -> "Node":
        """What is left when a rounding of it is subtracted."""
        return Node(self.size, True, [self], [(1, self), (-1, Node(self.size, stepped=True))])


def _expanded(
    node: Node, stop: Node | None = None, sign: int = 1, cut: bool = False, depth: int = _DEEPEST_SUM
) -> Iterator[tuple[Node, int, bool, bool]]:
    """Each term at each level of a sum, its sign, whether it is cut off, and whether it has no terms."""
    terms = node.terms if depth and node is not stop else ()
    yield node, sign, cut, not terms
    for inner, term in terms:
        yield from _expanded(term, stop, sign * inner, cut or node.cut is not None, depth - 1)


def _behind(starts: list[Node], size: int) -> set[Node]:
    """Smaller values are passed over, so that a quantiser may take its scale from the data."""
    found = set(starts)
    while starts:
        new = {parent for parent in starts.pop().parents if parent.size >= size} - found
        found |= new
        starts += new
    return found


def estimator_cuts(total: Node) -> set[Hashable]:
    """The cuts to hold if this sum is a straight-through estimator; else none."""
    entries = list(_expanded(total))
    cancelled = {(node, -sign) for node, sign, cut, _ in entries if cut}
    for passed in (node for node, sign, cut, _ in entries if not cut and (node, sign) in cancelled):
        around = list(_expanded(total, passed))
        others = [node for node, _, _, last in around if last and node is not passed]
        if not any(node.stepped for node in others):
            continue
        sources = {node for node in _behind([passed], passed.size) if node.size == passed.size}
        if sources.isdisjoint(_behind(others, passed.size)):
            return {node.cut for node, *_ in around if node.cut is not None and node is not passed}
    return set()
