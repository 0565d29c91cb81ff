"""A subject for a layer that has nothing but arrays, a forward and a backward."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy

from gradgate import _core
from gradgate._adapter.devices import watch_device
from gradgate._adapter.errors import CaseError, Unsupported
from gradgate._adapter.generators import globals_of, seeded, streams_among
from gradgate._adapter.subject import (
    BACKWARD_SEED,
    Capsule,
    Cost,
    Forward,
    NextBackward,
    Output,
    Slot,
    Subject,
    Values,
    class_name,
)
from gradgate._black_box import arrays
from gradgate._black_box.counting import peak_bytes
from gradgate._black_box.places import Places
from gradgate._black_box.programs import Arrays, HandWritten, Program, float64_enabled, full_float32
from gradgate._case import tree
from gradgate._case.inputs import Inputs, constant_names
from gradgate._case.layer import Declarations
from gradgate._core import Pass

# The attribute or method under which a layer lists the arrays of each role.
_LISTS = {"parameter": "parameters", "frozen": "frozen", "buffer": "buffers"}


@dataclass
class _Entry:
    name: str
    role: str
    aliases: list[str] = field(default_factory=list)


class BlackBoxSubject(Subject):
    def __init__(
        self, layer: Any, declared: Declarations, inputs: Inputs, float64: bool, program: Program
    ) -> None:
        super().__init__(layer, declared)
        self._inputs = inputs
        self._float64 = float64
        self._constants = constant_names(declared)
        self._constants |= {name for name, master in inputs.masters.items() if not arrays.is_floating(master)}
        self._program = program
        for master in inputs.masters.values():
            if device := arrays.device_of(master):
                watch_device(device, partial(arrays.values_of, master))
        # What the layer listed, and where it holds its arrays. Both last until its own code next runs.
        self._lists: dict[str, Arrays] = {}
        self._places: Places | None = None
        parts = [part for _, part in tree.walk(layer)]
        self._streams = streams_among([*parts, *globals_of(getattr(layer, "forward", layer))])
        self._listing = self._entries()
        self._outputs: Arrays = {}
        self._copies: Arrays = {}
        self._seed = 0
        self._staged: Values | None = None  # The new values of an array that cannot be written as it lies.
        self._gradients: dict[str, Values] = {}

    def abilities(self) -> set[str]:
        abilities = super().abilities()
        if all(isinstance(master, numpy.ndarray) for master in self._inputs.masters.values()):
            abilities.add("layouts")
        if hasattr(self.layer, "clone"):
            abilities.add("cloning")
        if hasattr(self.layer, "save") and hasattr(self.layer, "load"):
            abilities.add("saving")
        return abilities

    def _listed(self, role: str) -> Arrays:
        if role not in _LISTS:
            return self._inputs.masters
        if role not in self._lists:
            listed = getattr(self.layer, _LISTS[role], {})
            listed = listed() if callable(listed) else listed
            self._lists[role] = tree.arrays(listed, "" if isinstance(listed, dict) else _LISTS[role])
        return self._lists[role]

    def _forget_lists(self) -> None:
        self._lists, self._places = {}, None

    def _put(self, role: str, name: str, array: Any) -> None:
        """In the place of an array that cannot be written."""
        if role in _LISTS:
            self._places = self._places or Places(self.layer)
            if not self._places.replace(self._listed(role)[name], array):
                raise CaseError(f"{name} cannot be written, and is not held in an attribute, dict or list")
        self._listed(role)[name] = array

    def flush_caches(self) -> None:
        if self.declared.flush:
            super().flush_caches()
            self._forget_lists()

    def set_flat_vector(self, values: Values) -> bool:
        self._forget_lists()
        return super().set_flat_vector(values)

    def _entries(self) -> list[_Entry]:
        first: dict[int, _Entry] = {}
        listed = [(role, *item) for role in _LISTS for item in self._listed(role).items()]
        for role, name, array in listed:
            if id(array) in first:
                first[id(array)].aliases.append(name)
            else:
                first[id(array)] = _Entry(name, role)
        inputs = self._inputs.aliases.items()
        return [
            *first.values(),
            *(_Entry(n, "constant" if n in self._constants else "input", a) for n, a in inputs),
        ]

    def _array(self, entry: _Entry) -> Any:
        return self._listed(entry.role)[entry.name]

    def slots(self) -> list[Slot]:
        self._forget_lists()
        self._listing = self._entries()
        described = [(entry, arrays.export(self._array(entry))) for entry in self._listing]
        return [Slot(e.name, e.role, _core.shape_of(c), _core.dtype_of(c), e.aliases) for e, c in described]

    def read(self, slot: int, offset: int, values: Values) -> None:
        _core.read_elements(arrays.export(self._array(self._listing[slot])), offset, values)

    def write(self, slot: int, offset: int, values: Values, in_place: bool) -> None:
        entry = self._listing[slot]
        array = self._array(entry)
        if arrays.is_writable(array):
            _core.write_elements(arrays.export(array), offset, values)
            return
        whole = arrays.values_of(array)
        _core.write_elements(whole.__dlpack__(), offset, values)
        with float64_enabled(self._float64):
            made = arrays.like(whole, array)
        if not arrays.assign(array, made):
            self._put(entry.role, entry.name, made)

    def map(self, slot: int, use: str) -> Capsule | None:
        if use == "gradient":
            return None
        array = self._array(self._listing[slot])
        if use == "read" or arrays.is_writable(array):
            return arrays.export(array)
        self._staged = arrays.values_of(array)
        return self._staged.__dlpack__()

    def commit(self, slot: int, in_place: bool) -> None:
        staged, self._staged = self._staged, None
        if staged is not None:
            self.write(slot, 0, staged, in_place)

    @contextmanager
    def _running(self, seed: int) -> Iterator[None]:
        # Steps that leave the layer's domain are expected, and the harness sees their results for itself.
        with (
            seeded(seed, self._streams),
            float64_enabled(self._float64),
            full_float32(),
            numpy.errstate(all="ignore"),
        ):
            try:
                yield
            finally:
                self._forget_lists()

    def _switch_mode(self, mode: str) -> None:
        self.layer.training = mode == "train"

    def _differentiable(self) -> list[str]:
        return [name for name in self._inputs.masters if name not in self._constants]

    def _counting(self, cost: Cost) -> AbstractContextManager[None]:
        return peak_bytes(cost)

    def forward(self, run: Pass) -> Forward:
        if self.mode() not in (None, run.mode):
            self._switch_mode(run.mode)
        masters = self._inputs.masters
        differentiable = self._differentiable() if run.autograd else []
        cost = Cost() if run.count else None
        with self._running(run.seed):
            copies = {name: arrays.laid_out(master, run.inputs) for name, master in masters.items()}
            for name, last in self._copies.items() if run.refill else ():
                if isinstance(last, numpy.ndarray) and last.shape == copies[name].shape:
                    last[...], copies[name] = copies[name], last
            with self._counting(cost) if cost else nullcontext():
                self._outputs, self._seed = self._program.forward(copies, differentiable), run.seed
        self._copies = copies
        changed = [name for name in masters if run.watch_inputs and not _same(masters[name], copies[name])]
        outputs = self._outputs.items()
        return Forward(
            [Output(n, arrays.export(y), run.autograd and arrays.is_floating(y)) for n, y in outputs],
            changed,
            cost=cost,
        )

    def backward(self, upstream: list[Values], layout: str, accumulate: bool) -> None:
        if not accumulate:
            self._gradients = {}
        with self._running(self._seed ^ BACKWARD_SEED):
            given = {}
            for (name, output), values in zip(self._outputs.items(), upstream, strict=True):
                if arrays.is_floating(output):
                    filled = values if len(values) else numpy.zeros_like(arrays.values_of(output))
                    given[name] = arrays.laid_out(arrays.like(filled, output), layout)
            options, self.next_backward = self.next_backward, NextBackward()
            for way, shared in (("upstream", given), ("input", self._copies)) if options.watch else ():
                self._watch(way, shared)
            gradients = self._program.backward(given) if given else {}
            if options.watch:
                self._watch("returned_gradient", gradients)
        entries = {name: entry for entry in self._entries() for name in (entry.name, *entry.aliases)}
        for name, gradient in gradients.items():
            if name not in entries:
                raise CaseError(
                    f"backward returned a gradient for {name!r}; choose from {', '.join(entries)}"
                )
            self._add_gradient(entries[name], gradient)

    def _watch(self, way: str, shared: Arrays) -> None:
        for name, array in shared.items():
            self.watch.add(way, name, partial(_same, array, arrays.values_of(array)))

    def _add_gradient(self, entry: _Entry, gradient: Any) -> None:
        if entry.role not in ("parameter", "input"):
            return
        found, wanted = (_core.shape_of(arrays.export(each)) for each in (gradient, self._array(entry)))
        if found != wanted:
            raise CaseError(f"backward returned the shape {found} for {entry.name}, whose shape is {wanted}")
        self._gradients[entry.name] = self._gradients.get(entry.name, 0) + arrays.values_of(gradient)

    def has_gradient(self, slot: int) -> bool:
        return self._listing[slot].name in self._gradients

    def read_gradient(self, slot: int, offset: int, values: Values) -> None:
        if self.has_gradient(slot):
            _core.read_elements(self._gradients[self._listing[slot].name].__dlpack__(), offset, values)
        else:
            values.fill(0)

    def replace_input(self, slot: int, shape: Sequence[int], values: Values) -> None:
        name = self._listing[slot].name
        old = self._inputs.masters[name]
        if not hasattr(old, "__array_namespace__") and not isinstance(old, numpy.ndarray):
            raise Unsupported(f"a {type(old).__name__} of another shape cannot be made")
        is_complex = "complex" in str(old.dtype)
        if is_complex and shape[-1] != 2:
            raise ValueError(f"{name} is complex, so its last axis is a pair")
        space = numpy if isinstance(old, numpy.ndarray) else old.__array_namespace__()
        with float64_enabled(self._float64):
            model = space.zeros(shape[:-1] if is_complex else shape, dtype=old.dtype)
            self._inputs.masters[name] = arrays.like(values, model)

    def hold_constant(self, slot: int) -> None:
        self._constants.add(self._listing[slot].name)

    def mode(self) -> str | None:
        if not hasattr(self.layer, "training"):
            return None
        return "train" if self.layer.training else "eval"

    def layer_classes(self) -> list[str]:
        parts = (part for _, part in tree.walk(self.layer))
        return sorted({class_name(type(part)) for part in parts if hasattr(part, "backward")})

    def export(self, array: Any) -> Capsule:
        return arrays.export(array)

    def array_like(self, values: Values, model: Any) -> Any:
        with float64_enabled(self._float64):
            return arrays.like(values, model)

    def clone(self) -> "BlackBoxSubject":
        with self._running(0):
            inputs = Inputs(self._inputs.bind(self._inputs.masters), own_copy)
            layer = self.layer.clone()
            program = HandWritten(layer, self.declared, inputs)
            made = BlackBoxSubject(layer, self.declared, inputs, self._float64, program)
        made._constants |= self._constants
        return made

    def save(self) -> bytes:
        return pickle.dumps(self.layer.save())

    def load(self, checkpoint: bytes) -> None:
        with self._running(0):
            self.layer.load(pickle.loads(checkpoint))


def _same(first: Any, second: Any) -> bool:
    return numpy.array_equal(arrays.values_of(first), arrays.values_of(second), equal_nan=True)


def own_copy(array: Any) -> Any:
    return arrays.laid_out(array, "contiguous") if arrays.is_numeric(array) else None
