"""A layer, its example inputs and what its author declares."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from gradgate import _core
from gradgate._adapter.errors import CaseError
from gradgate._case.sweep import listed_values, texts_for


class Example(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass
class Declarations:
    examples: list[Example]
    # What the harness reads, under the names of gradgate/detail/declarations.h. The rest is the adapters'.
    facts: dict[str, Any] = field(default_factory=dict)
    constants: list[str] = field(default_factory=list)
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # Each value under its text.
    keeps_precision: bool = False
    default_dtype: Any = None  # PyTorch's, as the case function left it.
    forward: Callable[..., Any] | None = None
    backward: Callable[..., Any] | None = None
    reference: object = None
    step: Callable[..., Any] | None = None
    shard: Callable[..., Any] | None = None
    ranks: int = 0
    origin: str = ""  # Tells this case from others, alike in every process.
    flush: Callable[..., object] | None = None
    count: Callable[..., int] | None = None
    flat_vector: Callable[..., Any] | None = None
    set_flat_vector: Callable[..., object] | None = None
    chunks: Callable[..., Iterable[Any]] | None = None
    flat_gradient: Callable[..., Any] | None = None


def names_in(given: str | Iterable[str]) -> list[str]:
    """A list of names, from one or from several separated by commas as on the command line."""
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)


def _input_name(given: int | str) -> str:
    if not isinstance(given, int | str) or given == "":
        raise CaseError(f"expected the position or the name of an input, not {reprlib.repr(given)}")
    return f"input{given}" if isinstance(given, int) else given


class Layer:
    """What `gradgate.layer` returns. Each method declares one thing, and can be chained.

    Callbacks take the layer as their first argument, because they are also called on its copies.
    """

    def __init__(self, target: object, example: Example) -> None:
        self._target = target
        self._declared = Declarations([example])

    def example(self, /, *args: Any, **kwargs: Any) -> Layer:
        """Adds a set of inputs, for instance one that takes another branch."""
        self._declared.examples.append(Example(args, kwargs))
        return self

    def forward(self, call: Callable[..., Any]) -> Layer:
        """Checks `call(layer, *args, **kwargs)` in place of `layer(*args, **kwargs)`."""
        self._declared.forward = self._unbound(call)
        return self

    def backward(self, call: Callable[..., Any]) -> Layer:
        """For a function outside PyTorch: `call(upstream, *args, **kwargs)` returns the inputs' gradients."""
        self._declared.backward = call
        return self

    def constant(self, *inputs: int | str) -> Layer:
        """These inputs, by position or name, are neither moved nor differentiated: masks and targets."""
        self._declared.constants += map(_input_name, inputs)
        return self

    def reference(self, plain: object, *, as_built: bool = False) -> Layer:
        """Outputs and gradients match those of `plain(layer, *args, **kwargs)`, run in float64.

        `plain` may also be a module with the same tensor names, or another case. With `as_built`, the two
        need agree only at the parameters that the case builds.
        """
        self._declared.reference = plain if isinstance(plain, Layer | tuple) else self._unbound(plain)
        return self._declare(reference=True, reference_as_built=bool(as_built))

    def axes(self, names: str) -> Layer:
        """Names the axes of each tensor input, then each floating output: "batch time _, batch -> batch _".

        No sample along an axis named `batch` moves another.
        """
        if not isinstance(names, str) or names.count("->") != 1:
            raise CaseError(f'axes takes text such as "batch time _ -> batch time _", not {names!r}')
        return self._declare(axes=names)

    def additive(self) -> Layer:
        """Outputs with no `batch` axis, and their gradients, are the sum over any split of the batch."""
        return self._declare(additive=True)

    def causal(self) -> Layer:
        """No output that has a `time` axis moves with a later input."""
        return self._declare(causal=True)

    def padding(self, mask: int | str) -> Layer:
        """This input, by position or name, is true at real positions. The rest move nothing that is real."""
        return self._declare(padding=_input_name(mask))

    def segments(self, ids: int | str) -> Layer:
        """Positions with different values of this input, by position or name, do not move each other."""
        return self._declare(segments=_input_name(ids))

    def incremental(self, step: Callable[..., Any]) -> Layer:
        """Any cutting of `time` gives the whole pass's outputs.

        `step(layer, *chunks, state)` returns `(outputs, state)`, and the first state is None.
        """
        self._declared.step = self._unbound(step)
        return self._declare(incremental=True)

    def sharded(self, shard: Callable[..., Any], ranks: int = 2) -> Layer:
        """On each of `ranks` processes, `shard(layer)` gives the whole layer's outputs and gradients."""
        if not isinstance(ranks, int) or ranks < 1:
            raise CaseError(f"sharded takes a number of ranks from 1 up, not {ranks!r}")
        self._declared.shard, self._declared.ranks = self._unbound(shard), ranks
        return self._declare(sharded=True)

    def options(self, /, **values: Iterable[Any]) -> Layer:
        """With each value of these constructor keywords the layer passes, and each keyword changes something.

        With no arguments, gradgate changes each keyword of the constructor itself.
        """
        if not values:
            return self._declare(guess_options=True)
        named = self._declared.options
        named |= {name: texts_for(listed_values("options", name, given)) for name, given in values.items()}
        return self._declare(options=[{"name": name, "values": list(texts)} for name, texts in named.items()])

    def flush(self, drop: Callable[..., object]) -> Layer:
        """`drop(layer)` discards what the layer has derived from its weights."""
        self._declared.flush = self._unbound(drop)
        return self

    def surrogate(self, reason: str, tensors: str | Iterable[str] = ()) -> Layer:
        """The gradients of these tensors (of all, if none is named) are meant to differ from the slopes.

        They are verified with detached values held constant. Only a hand-written backward is excused.
        """
        return self._declare(surrogate={"reason": str(reason), "tensors": names_in(tensors)})

    def known_failure(
        self, contract: str, reason: str, engines: str | Iterable[str] = (), tensors: str | Iterable[str] = ()
    ) -> Layer:
        """This contract is expected to fail on these engines (on all, if none is named)."""
        if contract not in (known := _core.contract_names()):
            raise CaseError(f"known_failure names the contract {contract!r}; choose from {', '.join(known)}")
        failure = {
            "contract": contract,
            "reason": str(reason),
            "engines": names_in(engines),
            "tensors": names_in(tensors),
        }
        return self._declare(known_failures=[*self._declared.facts.get("known_failures", ()), failure])

    def tolerance(self, bound: float, reason: str, tensors: str | Iterable[str] = ()) -> Layer:
        """The gradients of these tensors (of all, if none is named) may be off by this relative error."""
        accepted = {"bound": float(bound), "reason": str(reason), "tensors": names_in(tensors)}
        if not 0 < bound < 1:
            raise CaseError(f"tolerance is a relative error above 0 and below 1, not {bound!r}")
        return self._declare(tolerances=[*self._declared.facts.get("tolerances", ()), accepted])

    def expected_warning(self, kind: str, reason: str) -> Layer:
        """Warnings of this kind are meant, and become notes."""
        earlier = self._declared.facts.get("expected_warnings", {})
        return self._declare(expected_warnings=earlier | {str(kind): str(reason)})

    def fixed_shapes(self) -> Layer:
        """The layer is meant only for inputs of the examples' shapes."""
        return self._declare(fixed_shapes=True)

    def forward_only(self) -> Layer:
        """There is no gradient to check. The forward is still compared, resized, and given other values."""
        return self._declare(forward_only=True)

    def domain(self, input: int | str, low: float = -math.inf, high: float = math.inf) -> Layer:
        """The values of this input, by position or name, lie between these bounds."""
        if not (isinstance(low, Real) and isinstance(high, Real) and float(low) < float(high)):
            raise CaseError(f"domain takes a lower and a higher number, not {low!r} and {high!r}")
        bounds = {key: float(bound) for key, bound in (("low", low), ("high", high)) if math.isfinite(bound)}
        earlier = self._declared.facts.get("domains", ())
        return self._declare(domains=[*earlier, {"input": _input_name(input)} | bounds])

    def writes_inputs(self) -> Layer:
        """Forward is meant to change its inputs."""
        return self._declare(writes_inputs=True)

    def writes_parameters(self) -> Layer:
        """Forward is meant to change its parameters."""
        return self._declare(writes_parameters=True)

    def keep_precision(self) -> Layer:
        """Never run the layer in float64: it hands its memory to code that assumes one type."""
        self._declared.keeps_precision = True
        return self

    def allocation_budget(self, size: int) -> Layer:
        """One forward and backward may allocate at most this many bytes."""
        return self._declare(allocation_budget=int(size))

    def count(self, get: Callable[..., int]) -> Layer:
        """`get(layer)` returns the layer's own count of its elements."""
        self._declared.count = self._unbound(get)
        return self

    def flat_vector(self, get: Callable[..., Any]) -> Layer:
        """`get(layer)` returns every element in one array."""
        self._declared.flat_vector = self._unbound(get)
        return self

    def set_flat_vector(self, put: Callable[..., object]) -> Layer:
        """`put(layer, array)` is the inverse of the flat vector."""
        self._declared.set_flat_vector = self._unbound(put)
        return self

    def chunks(self, get: Callable[..., Iterable[Any]]) -> Layer:
        """`get(layer)` returns arrays that, end to end, make up the flat vector."""
        self._declared.chunks = self._unbound(get)
        return self

    def flat_gradient(self, get: Callable[..., Any]) -> Layer:
        """`get(layer)` returns the gradients in one array, aligned with the flat vector."""
        self._declared.flat_gradient = self._unbound(get)
        return self

    def _declare(self, **facts: object) -> Layer:
        self._declared.facts |= facts
        return self

    def _unbound(self, callback: object) -> Callable[..., Any]:
        """Turns `layer.method` into a function of the layer, so that it does not stay with this instance."""
        if not callable(callback):
            raise CaseError(f"expected a function of the layer, not {type(callback).__name__}")
        if getattr(callback, "__self__", None) is self._target:
            return getattr(callback, "__func__", callback)
        return callback


def layer(target: object, /, *args: Any, **kwargs: Any) -> Layer:
    """A module, a function or a black box with its example inputs, ready for declarations."""
    return Layer(target, Example(args, kwargs))
