"""Puts taps around each call of a submodule or a custom autograd Function."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gradgate._case import tree
from gradgate._core import Pass
from gradgate._torch.dispatch.custom_functions import CustomFunctions
from gradgate._torch.instance import graph, memory
from gradgate._torch.instance.module_subject import ModuleSubject, Tensors
from gradgate._torch.instance.slots import Binding


class Stage(NamedTuple):
    name: str
    inputs: list[int]
    outputs: list[int]
    custom: bool
    fed_by: list[int]


@dataclass
class _Call:
    """One call of a stage in the first forward. Taps are keyed by side and by place among the tensors."""

    name: str
    callee: object  # The module's path, or the function's class.
    custom: bool
    parameters: list[Tensor] = field(default_factory=list)
    taps: dict[tuple[str, int], Binding] = field(default_factory=dict)
    fed_by: set[int] = field(default_factory=set)  # The ids of the leaves behind its inputs.
    trains: bool = False  # Something that it reads or holds asks for a gradient.


def _typical_magnitude(tensor: Tensor) -> float:
    sizes = tensor.detach().abs().flatten()
    sizes = sizes[(sizes > 0) & (sizes < 1e30)]
    return float(sizes.median()) if len(sizes) else 1.0


class _Arguments:
    """Notices what a checkpoint calls again with other arguments than it had in the forward.

    The backward of such a stage works from the wrong values, so a wrong gradient is not its fault.
    """

    def __init__(self) -> None:
        self.changed: set[object] = set()
        self._seen: defaultdict[object, list[Tensor]] = defaultdict(list)

    def note(self, callee: object, arguments: Any, again: bool) -> None:
        def keep(value: Any) -> Any:
            if isinstance(value, Tensor) and value.dtype in memory.FLOATING and memory.address(value):
                sample = value.detach().flatten()[:4096].clone()
                if not again:
                    self._seen[callee].append(sample)
                elif not any(self._alike(sample, earlier) for earlier in self._seen[callee]):
                    self.changed.add(callee)
            return value

        tree.substitute(arguments, keep)

    @staticmethod
    def _alike(one: Tensor, other: Tensor) -> bool:
        if (one.shape, one.dtype, one.device) != (other.shape, other.dtype, other.device):
            return False
        share = torch.finfo(one.dtype).eps ** 0.5
        return torch.allclose(one, other, share, share * _typical_magnitude(one), equal_nan=True)


class _Tapping:
    def __init__(self, subject: ModuleSubject) -> None:
        self.finished: list[_Call] = []
        self.discovering = True
        self.arguments: _Arguments | None = _Arguments()
        self._subject = subject
        self._program = subject.program
        self._parameters = set(map(id, subject.registry.parameters()))
        self._calls: dict[tuple[str, int], _Call] = {}
        self._counts: Counter[str] = Counter()
        self._open: list[_Call | None] = []  # Innermost last; None for a call that has no taps.
        self._in_forward = False
        self._ancestry = graph.Ancestry(
            {id(tensor) for each in subject.bindings() for tensor in each.tensors()}
        )
        parts = list(tree.walk(subject.layer))
        self._functions = CustomFunctions(part for _, part in parts)
        for path, part in parts:
            if isinstance(part, torch.nn.Module) and not isinstance(part, torch.jit.ScriptModule):
                name = path or type(part).__name__
                part.register_forward_pre_hook(partial(self._before_module, name), with_kwargs=True)
                part.register_forward_hook(self._after_module, always_call=True)

    def __call__(self, copies: Tensors) -> Tensors:
        self._counts.clear()
        self._open.clear()
        self._in_forward = True
        try:
            with self._functions.routed(self._around_function):
                return self._program(copies)
        finally:
            self._in_forward = False

    def end_discovery(self) -> None:
        self.discovering = False
        self._ancestry.forget()

    def recomputed_differently(self) -> set[object]:
        """Runs a backward of the first forward, since that is when a checkpoint calls its stages again."""
        outputs = [each for each in self._subject.outputs.values() if each.requires_grad]
        taps = [each.tensor for each in self._subject.taps]
        # A reentrant checkpoint refuses this kind of backward, and has no taps inside.
        with suppress(RuntimeError), self._functions.routed(self._around_function):
            torch.autograd.grad(outputs, taps, list(map(torch.ones_like, outputs)), allow_unused=True)
        arguments, self.arguments = self.arguments, None
        return arguments.changed if arguments else set()

    def _begin(self, name: str, callee: object, arguments: Any) -> _Call | None:
        if self.arguments:
            self.arguments.note(callee, arguments, again=not self._in_forward)
        call = None
        if not self._in_forward:  # A checkpointed block runs again, and must record the same graph.
            call = self._calls.get((name, 0))
        elif not any(
            outer is not None and outer.custom for outer in self._open
        ):  # No graph is kept in there.
            key = (name, self._counts[name])
            self._counts[name] += 1
            if self.discovering:
                label = f"{name} (call {key[1] + 1})" if key[1] else name
                self._calls[key] = _Call(label, callee, custom=isinstance(callee, type))
            call = self._calls.get(key)
        self._open.append(call)
        return call

    def _end(self, result: Any) -> Any:
        call = self._open.pop()
        if call is not None and self.discovering:
            self.finished.append(call)
        return self._tap_all(call, "output", result)

    def _before_module(self, name: str, module: torch.nn.Module, args: Any, kwargs: Any) -> Any:
        call = self._begin(name, name, (args, kwargs))
        if call is not None and self.discovering:
            call.parameters = list(module.parameters(recurse=False))
            call.trains = any(parameter.requires_grad for parameter in module.parameters())
        return self._tap_all(call, "input", (args, kwargs))

    def _after_module(self, module: torch.nn.Module, args: Any, result: Any) -> Any:
        return self._end(result)

    def _around_function(self, cls: type, apply: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        outer = next((call.name for call in reversed(self._open) if call is not None), None)
        call = self._begin(
            f"{cls.__name__}Backward" + (f" (in {outer})" if outer else ""), cls, (args, kwargs)
        )
        args, kwargs = self._tap_all(call, "input", (args, kwargs))
        result = None
        try:
            result = apply(*args, **kwargs)
        finally:
            result = self._end(result)
        return result

    def _tap_all(self, call: _Call | None, side: str, value: Any) -> Any:
        if call is None:
            return value
        tapped: dict[int, Tensor] = {}  # A tensor that is passed twice stays one tensor.

        def tap(value: Any) -> Any:
            if isinstance(value, Tensor) and id(value) not in tapped:
                tapped[id(value)] = self._tap(call, (side, len(tapped)), value)
            return tapped.get(id(value), value)

        return tree.substitute(value, tap)

    def _tap(self, call: _Call, key: tuple[str, int], tensor: Tensor) -> Tensor:
        if self.discovering and self._in_forward:
            self._discover(call, key, tensor)
        if key not in call.taps or call.taps[key].tensor.shape != tensor.shape:
            return tensor
        tap = call.taps[key].tensor
        return tensor + (tap if self._in_forward else tap.detach().requires_grad_())

    def _discover(self, call: _Call, key: tuple[str, int], tensor: Tensor) -> None:
        side, place = key
        if tensor.dtype not in memory.FLOATING or not memory.address(tensor):
            return
        if side == "input":
            call.trains |= tensor.requires_grad
            call.fed_by |= self._ancestry.leaves_behind(tensor)
        if id(tensor) in self._parameters:
            call.parameters += [tensor] if side == "input" else []
        # A result that has lost its history gets a tap too: a gradient that arrives there shows the cut.
        elif tensor.requires_grad or (side == "output" and call.trains):
            name = f"{call.name}: {side} {place}"
            zeros = torch.zeros(tensor.shape, dtype=tensor.dtype, device=tensor.device, requires_grad=True)
            call.taps[key] = Binding(name, "tap", {name: zeros}, name, scale=_typical_magnitude(tensor))
            self._subject.taps.append(call.taps[key])


def open_stages(subject: ModuleSubject, run: Pass) -> list[Stage]:
    subject.program = tapping = _Tapping(subject)
    subject.evaluate(run, subject.copy_inputs(run))
    tapping.end_discovery()
    blameless = tapping.recomputed_differently()
    index = {id(tensor): slot for slot, each in enumerate(subject.bindings()) for tensor in each.tensors()}

    def stage(call: _Call) -> Stage:
        inputs, outputs = (
            [index[id(tap.tensor)] for key, tap in call.taps.items() if key[0] == side]
            for side in ("input", "output")
        )
        inputs += [index[id(each)] for each in call.parameters if each.requires_grad and id(each) in index]
        fed_by = [index[leaf] for leaf in call.fed_by if leaf in index]
        return Stage(call.name, inputs, outputs, call.custom, fed_by)

    stages = (stage(call) for call in tapping.finished if call.callee not in blameless)
    return [each for each in stages if each.outputs]
