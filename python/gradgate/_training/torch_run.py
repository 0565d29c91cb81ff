"""A PyTorch optimiser with the parameters that the harness has given it."""

import copy
import inspect
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gradgate._adapter.errors import CaseError, Unsupported
from gradgate._adapter.generators import seeded
from gradgate._adapter.subject import class_name
from gradgate._torch.devices.engines import engine_named
from gradgate._training.entries import entries_in, numbers_among
from gradgate._training.trainer import Bowl, Doubles, Entry, Group, Run, Settings, Setup, Weight

_DRAWS = re.compile(
    r"rand(n|int|perm)?(_like)?|(normal|uniform|bernoulli|random|exponential)_?|multinomial|.*_lowrank"
)


class _DrawWatch(TorchFunctionMode):
    seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not torch.compiler.is_compiling() and _DRAWS.fullmatch(getattr(func, "__name__", "")):
            self.seen = True
        return func(*args, **kwargs or {})


def _closure_parameter(step: Any) -> inspect.Parameter | None:
    """By PyTorch's name for it, or else the one argument that `step` needs."""
    listed = inspect.signature(step).parameters
    needed = (p for p in listed.values() if p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD)
    return listed.get("closure") or next(needed, None)


def _doubles(tensor: Tensor) -> Doubles:
    return tensor.detach().cpu().double().numpy()


def _like(model: object, values: list[float]) -> object:
    """A setting in the form that the optimiser holds it in."""
    if isinstance(model, Tensor):
        return torch.full_like(model, values[0])
    return tuple(values) if len(values) > 1 else values[0]


class TorchRun(Run):
    def __init__(self, make: Any, options: dict[str, Any], setup: Setup, engine: str) -> None:
        self._device = torch.device("cpu") if engine == "reference" else engine_named(engine).device
        self._sparse, self._with_graph = setup.sparse, setup.with_graph
        self._watch = _DrawWatch() if setup.watch_draws else None
        self._parameters: dict[str, Tensor] = {}
        # A tensor or a list among the options may be changed in place by the run that gets it.
        self._options = {
            k: copy.deepcopy(v) if isinstance(v, Tensor | list | dict) else v for k, v in options.items()
        }
        groups = [self._group(group) for group in setup.groups]
        plain = len(groups) == 1 and not setup.groups[0].settings
        self._optimizer = make(groups[0]["params"] if plain else groups, **self._options)
        if not callable(getattr(self._optimizer, "step", None)):
            raise CaseError(f"expected an optimiser with a method step, not {type(self._optimizer).__name__}")
        self._closure = _closure_parameter(self._optimizer.step)
        self._sorts_parameters = len(self._groups()) > len(groups)
        self._enter_training()

    def _enter_training(self) -> None:
        """Schedule-free optimisers have modes."""
        if callable(train := getattr(self._optimizer, "train", None)):
            train()

    def _group(self, group: Group) -> dict[str, Any]:
        settings = {name: _like(self._options.get(name), values) for name, values in group.settings.items()}
        return {"params": [self._parameter(weight) for weight in group.weights], **settings}

    def _parameter(self, weight: Weight) -> Tensor:
        values = torch.tensor(weight.values, dtype=getattr(torch, weight.dtype)).view(weight.shape)
        values = values.to(self._device)
        if weight.permuted:
            values = values.movedim(1, -1) if values.ndim > 2 else values.T
            values = values.contiguous()
            values = values.movedim(-1, 1) if values.ndim > 2 else values.T
        parameter = self._parameters[weight.name] = torch.nn.Parameter(values, not weight.frozen)
        return parameter

    def _evaluate(self, bowls: Sequence[Bowl]) -> Tensor:
        """Sets the gradients as a backward would, and returns the loss."""
        loss, graph = 0.0, torch.zeros(())
        for parameter, bowl in zip(self._parameters.values(), bowls, strict=True):
            if bowl is None:
                parameter.grad = None
                continue
            curvature, centre = (each.reshape(parameter.shape) for each in bowl)
            with numpy.errstate(all="ignore"):
                away = _doubles(parameter) - centre
                slope = curvature * away
                loss += float((slope * away).sum()) / 2
            gradient = torch.empty_like(parameter).copy_(torch.tensor(slope, dtype=parameter.dtype))
            # As backward(create_graph=True) leaves it. timm marks the optimisers that need this.
            if self._with_graph or getattr(self._optimizer, "is_second_order", False):
                with torch.enable_grad():
                    shift, stiffness = parameter - parameter.detach(), torch.tensor(curvature).to(parameter)
                    graph = graph + (gradient * shift + stiffness * shift**2 / 2).sum()
                    gradient = gradient + stiffness * shift
            parameter.grad = gradient.to_sparse(1) if self._sparse and gradient.ndim else gradient
        with torch.enable_grad():
            return graph + loss

    def step(self, index: int, seed: int, bowls: Sequence[Bowl]) -> None:
        evaluate = partial(self._evaluate, bowls)
        evaluate()
        with seeded(seed), self._watch or nullcontext():
            if self._closure is None:
                self._optimizer.step()
            elif self._closure.kind is self._closure.POSITIONAL_ONLY:
                self._optimizer.step(evaluate)
            else:
                self._optimizer.step(**{self._closure.name: evaluate})

    def classes(self) -> list[str]:
        """With those of the optimisers that it wraps."""
        held = getattr(self._optimizer, "__dict__", {}).values()
        inner = (each for each in held if isinstance(each, torch.optim.Optimizer))
        return [class_name(type(each)) for each in (self._optimizer, *inner)]

    def has_drawn(self) -> bool:
        own_generator = any(entry.type == "generator" for entry in self.state())
        return own_generator or (self._watch is not None and self._watch.seen)

    def weights(self) -> list[Entry]:
        return [
            Entry("", name, str(parameter.dtype).removeprefix("torch."), _doubles(parameter))
            for name, parameter in self._parameters.items()
        ]

    def _groups(self) -> list[dict[str, Any]]:
        return list(getattr(self._optimizer, "param_groups", ()))

    def state(self) -> list[Entry]:
        parameters, entries = list(self._parameters.values()), []
        state = getattr(self._optimizer, "state", None)
        known = [self._optimizer, *parameters, *self._groups()]
        for name, parameter in self._parameters.items():
            if isinstance(state, Mapping) and isinstance(own := state.get(parameter), Mapping):
                entries += entries_in(own, name, known)
                known.append(own)
        for place, group in enumerate(self._groups()):
            entries += entries_in(group, f"group {place}", known)
        return entries + entries_in(self._optimizer, "the optimiser", known, saved=False)

    def _method(self, name: str) -> Any:
        if not hasattr(self._optimizer, name):
            raise Unsupported(f"the optimiser has no method {name}")
        return getattr(self._optimizer, name)

    def save(self) -> bytes:
        torch.save(self._method("state_dict")(), file := io.BytesIO())
        return file.getvalue()

    def load(self, checkpoint: bytes) -> None:
        self._method("load_state_dict")(torch.load(io.BytesIO(checkpoint), weights_only=False))
        self._enter_training()

    def settings(self) -> Settings:
        held = {
            name: value for group in self._groups()[:1] for name, value in group.items() if name != "params"
        }
        return numbers_among({"maximize": self._options.get("maximize")} | held)

    def set_rate(self, rate: float) -> None:
        for group in self._groups():
            group["lr"] = _like(group["lr"], [rate])

    def add_group(self, group: Group) -> None:
        added = self._group(group)
        if self._sorts_parameters:
            # Whoever sorted the first parameters into groups would label this one as they did its like.
            rank, defaults = added["params"][0].ndim, getattr(self._optimizer, "defaults", {})
            alike = (each for each in self._groups() if any(p.ndim == rank for p in each["params"]))
            labels = {name: value for name, value in next(alike, {}).items() if name not in defaults}
            added = {name: value for name, value in labels.items() if name != "param_names"} | added
        self._method("add_param_group")(added)
