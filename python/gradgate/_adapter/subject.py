"""What the extension expects of a subject (harness/subject/subject.h), and what all frameworks share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy
from numpy.typing import NDArray

from gradgate._adapter.errors import Unsupported
from gradgate._case.layer import Declarations
from gradgate._case.stepping import Stepping
from gradgate._core import Pass

Values: TypeAlias = NDArray[numpy.float64]
Capsule: TypeAlias = object  # A host tensor, as DLPack.

# Backward draws from a stream of its own. With forward's seed, a backward that wrongly draws its dropout
# mask again would get the right one.
BACKWARD_SEED = 0x5DEECE66


class Slot(NamedTuple):
    name: str
    role: str
    shape: Sequence[int]
    dtype: str
    aliases: Sequence[str] = ()
    held: tuple[int, int] = (0, 0)
    scale: float = 0.0
    float8: bool = False


class Output(NamedTuple):
    name: str
    capsule: Capsule
    claims_gradient: bool
    float8: bool = False


@dataclass
class Traits:
    narrowest: str = "float64"
    granted: str = "float64"
    tangent_rule: bool = False
    batching_rule: bool = False
    custom_operator: bool = False
    compiler_bypassed: bool = False
    automatic_backward: bool = False
    detaches: list[str] = field(default_factory=list)
    straight_through: list[str] = field(default_factory=list)


@dataclass
class Cost:
    operators: int = 0
    bytes: int = 0
    compiles: bool = False


class DroppedWork(NamedTuple):
    operation: str
    place: str
    stage: str = ""
    tensors: Sequence[str] = ()
    by_wrapper: bool = False


class Forward(NamedTuple):
    outputs: list[Output]
    overwritten: list[str]
    traits: Traits | None = None
    cost: Cost | None = None
    dropped: Sequence[DroppedWork] = ()


class Shared(NamedTuple):
    way: str
    name: str


class OperatorFinding(NamedTuple):
    operator: str
    message: str
    hint: str


class Watch:
    """Arrays that the layer must leave as they are, each with a test of whether it still is."""

    def __init__(self) -> None:
        self._watched: list[tuple[Shared, Callable[[], bool]]] = []

    def add(self, way: str, name: str, unchanged: Callable[[], bool]) -> None:
        self._watched.append((Shared(way, name), unchanged))

    def end(self) -> list[Shared]:
        watched, self._watched = self._watched, []
        return [shared for shared, unchanged in watched if not unchanged()]


class NextBackward(NamedTuple):
    watch: bool = False
    retain: bool = False
    change_outputs: bool = False


class HiddenTensor(NamedTuple):
    name: str
    capsule: Capsule
    trainable: bool


class Strides(NamedTuple):
    """How to lay a shape out in a block of `cells` elements."""

    steps: list[int]
    offset: int
    cells: int


def strides_for(shape: Sequence[int], layout: str) -> Strides:
    """For a layout other than contiguous."""
    if layout == "broadcast":
        return Strides([0] * len(shape), 0, 1)
    step, offset = (2, 1) if layout == "strided" else (1, 0)
    steps = []
    for size in shape:
        steps.append(step)
        step *= max(size, 1)
    return Strides(steps, offset, step + offset)


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


class Subject(ABC):
    """One instance of a layer, with its inputs. Arrays of values are borrowed for the length of a call."""

    def __init__(self, layer: Any, declared: Declarations) -> None:
        self.layer = layer
        self.declared = declared
        self.watch = Watch()
        self.next_backward = NextBackward()

    @abstractmethod
    def slots(self) -> list[Slot]: ...

    @abstractmethod
    def read(self, slot: int, offset: int, values: Values) -> None: ...

    @abstractmethod
    def write(self, slot: int, offset: int, values: Values, in_place: bool) -> None: ...

    @abstractmethod
    def forward(self, run: Pass) -> Forward: ...

    @abstractmethod
    def backward(self, upstream: list[Values], layout: str, accumulate: bool) -> None: ...

    @abstractmethod
    def has_gradient(self, slot: int) -> bool: ...

    @abstractmethod
    def read_gradient(self, slot: int, offset: int, values: Values) -> None: ...

    @abstractmethod
    def hold_constant(self, slot: int) -> None: ...

    @abstractmethod
    def mode(self) -> str | None: ...

    @abstractmethod
    def layer_classes(self) -> list[str]: ...

    @abstractmethod
    def export(self, array: Any) -> Capsule:
        """One of the framework's arrays, for the harness to read."""

    @abstractmethod
    def array_like(self, values: Values, model: Any) -> Any:
        """A flat array of the framework's, with the type of `model`."""

    def abilities(self) -> set[str]:
        """The accessors of the C++ Subject that are not null. The subject then has each one's methods."""
        declared = self.declared
        views = (declared.count, declared.flat_vector, declared.chunks, declared.flat_gradient)
        return {"surface"} if any(views) else set()

    def map(self, slot: int, use: str) -> Capsule | None:
        """A whole slot in host memory, to "read" or "write", or its "gradient". None leaves it to chunks."""
        return None

    def commit(self, slot: int, in_place: bool) -> None:
        """Follows the writes to a mapped slot."""
        self.write(slot, 0, numpy.empty(0), in_place)

    def drop_gradients(self) -> None:  # noqa: B027
        """Frees those of the last backward, if it can."""

    def close(self) -> None:
        """Frees the tensors now. A model's worth of memory cannot wait for the collector to find a cycle."""
        vars(self).clear()

    def declarations(self) -> str:
        declared = self.declared
        return json.dumps(
            declared.facts | {"examples": len(declared.examples), "flush": bool(declared.flush)}
        )

    def variant(self, name: str, run: Pass) -> bool:
        """From now on runs the layer as a variant (harness/subject/variant.h). Returns whether it can."""
        if name != "stepped" or not self.declared.step:
            return False
        self.declared.forward = Stepping(self.declared.step)
        return True

    def replace_input(self, slot: int, shape: Sequence[int], values: Values) -> None:
        raise Unsupported("this kind of case takes inputs only in the shapes of its examples")

    def prepare_backward(self, watch: bool, retain: bool, change_outputs: bool) -> None:
        """The rarer options, for the next backward only."""
        self.next_backward = NextBackward(watch, retain, change_outputs)

    def overwritten(self) -> list[Shared]:
        return self.watch.end()

    def audit_custom_operators(self, run: Pass) -> list[OperatorFinding]:
        return []

    def intermediates(self, run: Pass) -> Forward:
        return Forward([], [])

    def flush_caches(self) -> None:
        if self.declared.flush:
            self.declared.flush(self.layer)

    def declared_count(self) -> int | None:
        return int(self.declared.count(self.layer)) if self.declared.count else None

    def flat_vector(self) -> Capsule | None:
        return self.export(self.declared.flat_vector(self.layer)) if self.declared.flat_vector else None

    def set_flat_vector(self, values: Values) -> bool:
        if not (self.declared.flat_vector and self.declared.set_flat_vector):
            return False
        model = self.declared.flat_vector(self.layer)
        self.declared.set_flat_vector(self.layer, self.array_like(values, model))
        return True

    def chunks(self) -> list[Capsule] | None:
        return list(map(self.export, self.declared.chunks(self.layer))) if self.declared.chunks else None

    def flat_gradient(self) -> Capsule | None:
        return self.export(self.declared.flat_gradient(self.layer)) if self.declared.flat_gradient else None
