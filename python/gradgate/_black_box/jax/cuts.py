"""Finds each `stop_gradient` of a traced program, and runs the program with some of them held constant."""

from collections.abc import Callable, Collection, Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import ClosedJaxpr, Literal, jaxpr_as_fun

from gradgate._adapter.estimators import Node, estimator_cuts
from gradgate._black_box.jax import jaxprs
from gradgate._black_box.jax.modules import is_inexact
from gradgate._black_box.jax.places import calls_of, is_from_jax, is_own, place_of
from gradgate._black_box.programs import Arrays

_SIGNS = {"add": (1, 1), "add_any": (1, 1), "sub": (1, -1), "neg": (-1,)}
_ROUNDINGS = frozenset({"round", "floor", "ceil", "sign"})
_STEPS = _ROUNDINGS | {"gather", "reduce_precision"}


def _rounds(program: Any) -> bool:
    return any(isinstance(token, str) and token in _ROUNDINGS for token in jaxprs.tokens(program))


class CutFinder:
    """A cut is known by the identity of its equation, so this is of use only beside its program."""

    def __init__(self, program: ClosedJaxpr) -> None:
        self.places: dict[Hashable, str] = {}
        self.estimators: set[Hashable] = set()  # Those cuts that a straight-through estimator makes.
        self.hand_written = False  # The user wrote a rule for a derivative.
        self._follow(program)

    def chosen(self, every_cut: bool) -> list[Hashable]:
        return [cut for cut in self.places if every_cut or cut in self.estimators]

    def _follow(self, program: Any, given: list[Node] | None = None, finds: bool = True) -> list[Node]:
        jaxpr = getattr(program, "jaxpr", program)
        nodes: dict[Any, Node] = dict(zip(jaxpr.invars, given, strict=True)) if given else {}

        def node(variable: Any) -> Node:
            new = Node(getattr(variable.aval, "size", 1), stepped=not _is_floating(variable))
            return new if isinstance(variable, Literal) else nodes.setdefault(variable, new)

        for equation in jaxpr.eqns:
            made = self._results(equation, list(map(node, equation.invars)), finds)
            nodes.update(zip(equation.outvars, made, strict=True))
        return list(map(node, jaxpr.outvars))

    def _results(self, equation: Any, operands: list[Node], finds: bool) -> list[Node]:
        name = equation.primitive.name
        if (called := jaxprs.called_by(equation)) is not None:
            custom = name.startswith("custom_")  # Its rule stands in for whatever is cut inside.
            self.hand_written |= custom and finds and (not is_from_jax(called) or _rounds(called))
            return self._follow(called, operands, finds and not custom)
        # gradgate stops gradients too, outside the layer.
        if name == "stop_gradient" and finds and any(is_own(code) for code, _ in calls_of(equation)):
            self.places[id(equation)] = place_of(calls_of(equation))
            return [operands[0].cut_off(id(equation))]
        if name == "copy":
            return operands
        stepped = name in _STEPS
        if name == "convert_element_type" and all(map(_is_floating, (*equation.invars, *equation.outvars))):
            if equation.outvars[0].aval.dtype.itemsize >= equation.invars[0].aval.dtype.itemsize:
                return operands
            stepped = True
        inside = [node for body in jaxprs.inside(equation) for node in self._follow(body, finds=finds)]
        results = []
        for variable in equation.outvars:
            size = getattr(variable.aval, "size", 1)
            if stepped or not _is_floating(variable):
                results.append(Node(size, stepped=True))
                continue
            results.append(node := Node(size, any(each.stepped for each in operands + inside), operands))
            if name in _SIGNS:
                node.terms = list(zip(_SIGNS[name], operands, strict=True))
                self.estimators |= estimator_cuts(node) if self.places else set()
        return results


def _is_floating(variable: Any) -> bool:
    return hasattr(variable.aval, "dtype") and jnp.issubdtype(variable.aval.dtype, jnp.inexact)


_first_of_pair = jax.custom_batching.custom_vmap(lambda value: value)
_first_of_pair.def_vmap(lambda size, batched, pair: (pair[0] if batched[0] else pair, False))


def _rewritten(value: Any, cuts: Collection[Hashable]) -> Any:
    """A program, or a parameter of an equation, with `_first_of_pair` in the place of these cuts."""
    if isinstance(value, ClosedJaxpr):
        return ClosedJaxpr(_rewritten(value.jaxpr, cuts), value.consts)
    if type(value) is tuple:
        return tuple(_rewritten(each, cuts) for each in value)
    if not hasattr(value, "eqns"):
        return value
    equations = []
    for equation in value.eqns:
        if id(equation) in cuts:
            shape = equation.invars[0].aval
            (held,) = jax.make_jaxpr(_first_of_pair)(jax.ShapeDtypeStruct(shape.shape, shape.dtype)).eqns
            equations.append(held.replace(invars=equation.invars, outvars=equation.outvars))
        elif jaxprs.inside(equation):
            parameters = {name: _rewritten(each, cuts) for name, each in equation.params.items()}
            equations.append(equation.replace(params=parameters))
        else:
            equations.append(equation)
    return value.replace(eqns=equations)


def with_cuts_held(layer: Callable[[Arrays], Any], point: Arrays, arrays: Arrays, every_cut: bool) -> Any:
    """`layer(arrays)`, where each cut gives the value that it has in `layer(point)`.

    The two run side by side under `vmap`, which carries the pair through loops and branches.
    """
    program, shapes = jax.make_jaxpr(lambda given: layer(given), return_shape=True)(arrays)
    run = jaxpr_as_fun(_rewritten(program, set(CutFinder(program).chosen(every_cut))))
    pairs = {name: jnp.stack([point[name], x]) for name, x in arrays.items() if is_inexact(x)}
    both = jax.vmap(lambda moved: run(*jax.tree_util.tree_leaves(arrays | moved)))(pairs)
    return jax.tree_util.tree_structure(shapes).unflatten([each[1] for each in both])
