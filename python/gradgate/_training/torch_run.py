"""A PyTorch optimiser with the parameters that the harness has given it."""

import copy
import inspect
import io
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy
import torch
from torch import Tensor

from gradgate._adapter.errors import CaseError, Unsupported
from gradgate._adapter.generators import seeded
from gradgate._torch.devices.engines import engine_named
from gradgate._training.entries import entries_in, numbers_among
from gradgate._training.trainer import Bowl, Doubles, Entry, Group, Run, Settings, Setup, Weight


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
        self._sparse = setup.sparse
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
        self._takes_closure = "closure" in inspect.signature(self._optimizer.step).parameters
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
        loss = 0.0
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
            if getattr(self._optimizer, "is_second_order", False):  # It wants backward(create_graph=True).
                with torch.enable_grad():
                    gradient = gradient + torch.tensor(curvature).to(parameter) * (
                        parameter - parameter.detach()
                    )
            parameter.grad = gradient.to_sparse(1) if self._sparse and gradient.ndim else gradient
        return torch.tensor(loss, dtype=torch.float32)

    def step(self, index: int, seed: int, bowls: Sequence[Bowl]) -> None:
        evaluate = partial(self._evaluate, bowls)
        evaluate()
        with seeded(seed):
            self._optimizer.step(**({"closure": evaluate} if self._takes_closure else {}))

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
        self._method("add_param_group")(self._group(group))
