"""Finds the costly operators of a traced program whose results nothing uses."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any

import jax
from jax.extend.core import ClosedJaxpr, Literal

from gradgate._adapter.subject import DroppedWork
from gradgate._black_box.jax import jaxprs
from gradgate._black_box.jax.modules import is_inexact
from gradgate._black_box.jax.places import Call, calls_of, is_from_jax, is_own, place_of

_COSTLY = frozenset({"dot_general", "conv_general_dilated", "gather"})
# A softmax or a norm is made of cheap primitives, so it is known by the function that computes it.
_COSTLY_FUNCTIONS = re.compile(r"(log_)?softmax|standardize|_normalize")
_RESHAPING = frozenset({"reshape", "transpose", "broadcast_in_dim", "convert_element_type", "squeeze"})
_RETURNED = "optimization_barrier"  # Marks values that one call returned together.


@dataclass(eq=False)
class _Step:
    reads: set[object]
    writes: set[object]
    primitive: str
    calls: list[Call]
    operation: str = ""  # Only for a costly one.
    has_effect: bool = False

    @property
    def call(self) -> tuple[Call, ...]:
        """The layer's own calls that led to it. A loop makes the same ones again."""
        return tuple(call for call in self.calls if is_own(call[0]))


def _primitives(equation: Any) -> Iterator[str]:
    yield equation.primitive.name
    for body in jaxprs.inside(equation):
        yield from (name for each in getattr(body, "jaxpr", body).eqns for name in _primitives(each))


def _operation(equation: Any, calls: list[Call]) -> str:
    # A derivative that the layer takes leaves the value that it differentiates unused.
    if "jvp" in str(equation.source_info.name_stack) or not any(is_inexact(v.aval) for v in equation.outvars):
        return ""
    functions = (code.co_name for code, _ in calls if not is_own(code) or "flax" in code.co_filename)
    named = (name.strip("_") for name in functions if _COSTLY_FUNCTIONS.fullmatch(name))
    return next(named, "") or next((name for name in _primitives(equation) if name in _COSTLY), "")


def _flattened(program: Any, inputs: Sequence[object], steps: list[_Step], outer: list[Call]) -> list[object]:
    """Adds its steps, with those of the functions that the user compiled. Returns its outputs."""
    jaxpr = getattr(program, "jaxpr", program)
    values: dict[Any, object] = dict(zip(jaxpr.invars, inputs, strict=True))

    def value(variable: Any) -> object:
        return None if isinstance(variable, Literal) else values.setdefault(variable, object())

    for equation in jaxpr.eqns:
        name, operands = equation.primitive.name, list(map(value, equation.invars))
        calls, called = calls_of(equation) + outer, jaxprs.called_by(equation)
        # A custom rule may need what its forward does not.
        if called is not None and not name.startswith("custom_") and not is_from_jax(called):
            results = _flattened(called, operands, steps, calls)
            values.update(zip(equation.outvars, results, strict=True))
            steps.append(_Step(set(results), set(), _RETURNED, calls))
            continue
        for body in jaxprs.inside(equation) if name in ("scan", "while", "cond") else ():
            unknown = [object() for _ in getattr(body, "jaxpr", body).invars]
            operands += _flattened(body, unknown, steps, calls)
        written = set(map(value, equation.outvars))
        steps.append(_Step(set(operands), written, name, calls, _operation(equation, calls)))
        steps[-1].has_effect = bool(equation.effects) or "callback" in name
    return list(map(value, jaxpr.outvars))


def _reaching(steps: list[_Step], ends: set[object]) -> set[_Step]:
    needed, found = set(ends), set()
    for step in reversed(steps):
        if step.has_effect or not needed.isdisjoint(step.writes):
            needed |= step.reads
            found.add(step)
    return found


def _dropped(program: ClosedJaxpr, names: Sequence[str], weights: Mapping[str, Any]) -> list[DroppedWork]:
    steps: list[_Step] = []
    ends = set(_flattened(program, names, steps, []))
    used = _reaching(steps, ends)
    useful = {step.call for step in used}
    idle = [step for step in steps if step.operation and step.call not in useful]
    needed = ends.union(*(step.reads for step in used))
    computed = {value for step in used for value in step.writes} & needed
    for step in steps:
        if step.primitive == _RETURNED and not computed.isdisjoint(step.reads):
            ends |= step.reads
    offered = _reaching(steps, ends)
    origins: dict[object, set[str]] = {name: {name} for name in weights}
    last_of_each_line = {}
    for step in steps:
        tensors = {name for value in step.reads for name in origins.get(value, ())}
        if step.primitive in _RESHAPING:
            origins |= dict.fromkeys(step.writes, tensors)
        if step in idle:
            work = DroppedWork(step.operation, place_of(step.calls), "", sorted(tensors), step in offered)
            last_of_each_line[work.place, work.by_wrapper] = work
    return list(last_of_each_line.values())


def _mark(frame: FrameType, event: str, returned: Any) -> None:
    if event != "return" or not is_own(frame.f_code):
        return
    # Flax records what is sown only if the caller asks for its collection.
    sown = frame.f_locals.get("value") if frame.f_code.co_name == "sow" else None
    with suppress(Exception):  # It is not traced, or its trace has ended.
        if sown is not None:
            jax.debug.callback(lambda _: None, sown)
        elif len(parts := [x for x in jax.tree.leaves(returned) if isinstance(x, jax.core.Tracer)]) > 1:
            jax.lax.optimization_barrier(parts)


@contextmanager
def _marking() -> Iterator[None]:
    """Makes a trace show what the layer's functions return together, and what they sow."""
    earlier = sys.getprofile()
    sys.setprofile(_mark)
    try:
        yield
    finally:
        sys.setprofile(earlier if callable(earlier) else None)


def dropped_work(
    trace: Callable[[], ClosedJaxpr], names: Sequence[str], weights: Mapping[str, Any]
) -> list[DroppedWork]:
    """`names` are those of the program's inputs."""
    try:
        program = trace()
    except Exception:  # A layer that needs concrete values cannot be traced.
        return []
    if not _dropped(program, names, weights):
        return []
    with _marking():
        program = trace()
    return _dropped(program, names, weights)
