"""What one rank does: shards the layer, finds which elements it holds, and runs a forward and backward."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy
import torch
from torch import Tensor

from gradgate._adapter.errors import describe
from gradgate._adapter.subject import BACKWARD_SEED, Values
from gradgate._case import tree
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example
from gradgate._torch.instance import memory
from gradgate._torch.instance.conditions import Conditions
from gradgate._torch.instance.conversion import TorchReplica, convert, stays_on_host
from gradgate._torch.instance.slots import registered

_FIRST_LABEL = 2.25  # No label is a number that a rank would pad with.


class Job(NamedTuple):
    layer: Any
    registry: torch.nn.Module
    example: Example
    differentiable: list[str]
    forward: Callable[..., Any] | None
    shard: Any
    upstream: list[Values]
    conditions: Conditions
    seed: int
    device: str


class Held(NamedTuple):
    slot: str
    name: str
    positions: Values
    gradient: Values


@dataclass
class Record:
    outputs: dict[str, Tensor] = field(default_factory=dict)
    held: list[Held] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    failure: str = ""  # Follows "rank 1".
    threw: bool = False
    was_sharded: bool = False


def _is_distributed(tensor: Tensor) -> bool:
    return hasattr(tensor, "to_local")


def _values(tensor: Any) -> Values:
    """The elements that this rank holds."""
    local = tensor.detach().to_local() if _is_distributed(tensor) else tensor.detach()
    local = memory.dense(_finished(local))
    values = numpy.empty(local.numel() * (1 + local.is_complex()))
    if len(values):
        memory.read(local, 0, values)
    return values


def _finished(tensor: Any) -> Tensor:
    """A collective may return before its result is there."""
    waited: Tensor = tensor.wait() if hasattr(tensor, "wait") else tensor
    return waited


def _gradient(parameter: Any) -> Values:
    gradient = parameter.grad
    if gradient is None:
        return numpy.empty(0)
    if _is_distributed(gradient) and _is_distributed(parameter):  # As an optimiser's update would.
        gradient = gradient.redistribute(placements=parameter.placements)
    return _values(gradient)


def _trainable(sharded: Any) -> dict[str, Tensor]:
    found = dict(sharded.named_parameters()) if tree.is_module(sharded) else tree.arrays(sharded)
    return {name: each for name, each in found.items() if isinstance(each, Tensor) and each.requires_grad}


def _copy(job: Job, float64: bool) -> tuple[Any, torch.nn.Module, Example]:
    made = layer, _, example = TorchReplica()((job.layer, job.registry, job.example))
    device = torch.device("cuda", torch.cuda.current_device()) if job.device == "cuda" else None
    convert(
        [
            x
            for name, x in tree.arrays((layer, example)).items()
            if isinstance(x, Tensor) and not stays_on_host(name)
        ],
        float64,
        device,
    )
    return made


class _Layout:
    """Found by sharding a float64 copy in which each element is its own label."""

    def __init__(self, job: Job) -> None:
        layer, registry, _ = _copy(job, float64=True)
        self._slots: list[tuple[str, int, int]] = []
        whole = [numpy.empty(0)]
        for binding in registered(registry):
            if binding.role == "parameter":
                start = self._slots[-1][2] if self._slots else 0
                whole.append(_values(binding.tensor))
                self._slots.append((binding.name, start, start + len(whole[-1])))
                labels = numpy.arange(start, start + len(whole[-1]), dtype=numpy.float64) + _FIRST_LABEL
                memory.write(binding.tensor.detach(), 0, labels)
        self._whole = numpy.concatenate(whole)
        outer = torch.get_default_dtype()
        try:
            torch.set_default_dtype(torch.float64)
            self._labels = {name: _values(each) for name, each in _trainable(job.shard(layer)).items()}
        finally:
            torch.set_default_dtype(outer)

    def shares(self, name: str, values: Values, gradient: Values, rounding: float) -> list[Held]:
        """An element counts only if it has the value that its label stands for."""
        labels = self._labels.get(name, numpy.empty(0)) - _FIRST_LABEL
        if len(labels) != len(values):
            return []
        known = (labels == labels.round()) & (labels >= 0) & (labels < len(self._whole))
        known[known] = numpy.isclose(values[known], self._whole[labels[known].astype(int)], rounding, 0)
        found = []
        for slot, start, end in self._slots:
            if (own := known & (labels >= start) & (labels < end)).any():
                found.append(
                    Held(slot, name, labels[own] - start, gradient[own] if len(gradient) else gradient)
                )
        return found


def _run(job: Job, record: Record) -> None:
    with job.conditions(job.seed):
        layout = _Layout(job)
        layer, _, example = _copy(job, float64=False)
        sharded = job.shard(layer)
        if not callable(sharded):
            raise TypeError(f"shard(layer) must return the sharded module, not {type(sharded).__name__}")
        parameters = _trainable(sharded)
        values = {name: _values(each) for name, each in parameters.items()}
    record.was_sharded = True
    inputs = {name: each for name, each in named_arrays(example).items() if name in job.differentiable}
    # The layer may write to its inputs, and so gets copies.
    args, kwargs = TorchReplica({id(each): each.clone() for each in inputs.values()})(example)
    with job.conditions(job.seed):
        returned = job.forward(sharded, *args, **kwargs) if job.forward else sharded(*args, **kwargs)
    outputs = {
        name: each.full_tensor() if _is_distributed(each) else each
        for name, each in tree.arrays(returned, "output", into_modules=False).items()
    }
    record.outputs = {name: _finished(each.detach()).to("cpu", copy=True) for name, each in outputs.items()}
    roots = [
        (y, g) for y, g in zip(outputs.values(), job.upstream, strict=False) if len(g) and y.requires_grad
    ]
    if any(y.numel() * (1 + y.is_complex()) != len(g) for y, g in roots):
        return
    if roots:
        with job.conditions(job.seed ^ BACKWARD_SEED):
            torch.autograd.backward([y for y, _ in roots], [memory.from_values(g, y) for y, g in roots])
    for name, each in parameters.items():
        shares = layout.shares(name, values[name], _gradient(each), torch.finfo(each.dtype).eps)
        record.held += shares
        record.unknown += [name] if not shares and len(values[name]) else []
    for name, each in inputs.items():
        record.held.append(Held(name, name, numpy.arange(len(_values(each)), dtype=float), _gradient(each)))


def run_rank(job: Job) -> Record:
    """In a process whose default group is initialised. The job's own tensors are left as they are."""
    record = Record()
    try:
        with torch.enable_grad():
            _run(job, record)
    except Exception as error:
        return Record(failure=f"throws {describe(error)}", threw=True, was_sharded=record.was_sharded)
    return record
