"""Finds the costly operators of a forward whose results nothing uses."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from gradgate._adapter.subject import DroppedWork
from gradgate._case import tree
from gradgate._torch.dispatch.interception import Interception, Operator
from gradgate._torch.dispatch.places import layer_frames, place_of
from gradgate._torch.instance.conditions import uncompiled

_COSTLY = re.compile(
    r"(mm|mv|^dot|_norm|linear)$|convolution|_norm_|softmax|attention|^(gather|index|index_select|embedding)$"
)
# They show a tensor's values to Python or to native code, and call no operator.
_READING = frozenset(
    {"tolist", "numpy", "data_ptr", "__array__", "__dlpack__", "__repr__", "__format__", "__reduce_ex__"}
)


@dataclass
class _Step:
    reads: set[int]  # Memory, by the address of its storage.
    writes: set[int]
    operation: str = ""  # Only for a costly one.
    call: tuple[Any, ...] = ()  # The calls that led to it. A loop makes the same ones again.
    place: str = ""
    stage: str = ""


class _Call(NamedTuple):
    """Of a submodule."""

    steps: range
    returned: set[int]


class _Readers(TorchFunctionMode):
    def __init__(self, read: Callable[[Any], None]) -> None:
        super().__init__()
        self._read = read

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if getattr(func, "__name__", "") in _READING:
            self._read(args)
        return func(*args, **(kwargs or {}))


class Trace(Interception):
    """A result counts as used if its memory outlives the forward, or if a used result was computed from it.

    The outputs, the state and the tensors that are saved for backward all outlive the forward.
    """

    def __init__(self, spoiled: Iterable[int] = ()) -> None:
        """The results of the steps with these numbers are overwritten."""
        super().__init__()
        self._spoiled = set(spoiled)
        self._steps: list[_Step] = []
        self._calls: list[_Call] = []
        self._open: list[tuple[str, int]] = []
        self._storages: dict[int, StorageWeakRef] = {}  # A weak reference keeps an address from being reused.
        self._used: set[int] = set()
        self._unjudged = 0  # So many steps came before a backward inside the forward.

    def _memory(self, values: Any) -> set[int]:
        addresses = set()
        with torch._C.DisableTorchFunction():
            for tensor in (leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)):
                try:
                    reference = StorageWeakRef(tensor.untyped_storage())
                except RuntimeError:  # A sparse or mapped tensor has no storage, and counts as used.
                    self._used.add(0)
                    addresses.add(0)
                else:
                    addresses.add(self._storages.setdefault(reference.cdata, reference).cdata)
        return addresses

    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator(*args, **kwargs)
        step = _Step(self._memory((args, kwargs)), self._memory(result))
        name = operator.overloadpacket.__name__
        first = next(iter(tree_leaves(result)), None)
        if not step.writes or (torch.Tag.dynamic_output_shape in operator.tags and name != "index"):
            self._used |= step.reads  # It gives a Python value, or a shape that depends on the values.
        elif (
            _COSTLY.search(name) and isinstance(first, Tensor) and first.is_floating_point() and first.numel()
        ):
            frames = layer_frames()
            step.operation, step.place = name.strip("_"), place_of(frames)
            step.call = tuple((frame.f_code, frame.f_lasti) for frame in frames)
            step.stage = self._open[-1][0] if self._open else ""
            if len(self._steps) in self._spoiled:
                first.mul_(-2).add_(1)
        self._steps.append(step)
        if torch._C._current_graph_task_id() != -1:
            self._unjudged = len(self._steps)
        return result

    def _enter(self, name: str, *_: Any) -> None:
        self._open.append((name, len(self._steps)))

    def _leave(self, _module: Any, _args: Any, result: Any) -> None:
        name, start = self._open.pop()
        returned = self._memory(list(tree.arrays(result, into_modules=False).values()))
        if name:
            self._calls.append(_Call(range(start, len(self._steps)), returned))
        else:
            self._used |= returned  # The case may choose among the layer's outputs.

    @contextmanager
    def watching(self, registry: torch.nn.Module) -> Iterator[None]:
        with ExitStack() as stack:
            for name, module in registry.named_modules():
                if not isinstance(module, torch.jit.ScriptModule):
                    stack.callback(module.register_forward_pre_hook(partial(self._enter, name)).remove)
                    stack.callback(module.register_forward_hook(self._leave, always_call=True).remove)
            with uncompiled(), _Readers(lambda args: self._used.update(self._memory(args))), self:
                yield

    def _reaching(self, ends: set[int]) -> set[int]:
        """The steps from which this memory was computed."""
        needed, steps = set(ends), set()
        for number, step in reversed(list(enumerate(self._steps))):
            if number < self._unjudged or not needed.isdisjoint(step.writes):
                needed |= step.reads
                steps.add(number)
        return steps

    def dropped(self, weights: Mapping[str, Tensor]) -> dict[int, DroppedWork]:
        """By the number of their step. Call it while the outputs are still held."""
        ends = self._used | {address for address, storage in self._storages.items() if not storage.expired()}
        used = self._reaching(ends)
        costly = {number: step for number, step in enumerate(self._steps) if step.operation}
        useful = {step.call for number, step in costly.items() if number in used}
        idle = {number: step for number, step in costly.items() if step.call not in useful}
        if not idle:
            return {}
        for call in self._calls:
            if any(
                number in costly or self._steps[number].writes & call.returned
                for number in used.intersection(call.steps)
            ):
                ends |= call.returned
        offered = self._reaching(ends)
        memory = {name: self._memory(weight) for name, weight in weights.items()}
        return {
            number: DroppedWork(
                step.operation,
                step.place,
                step.stage,
                [name for name, addresses in memory.items() if addresses & step.reads],
                by_wrapper=number in offered,
            )
            for number, step in idle.items()
        }
