"""A PyTorch subject with all its abilities."""

import copy
import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch

from gradgate._adapter.generators import globals_of, streams_among
from gradgate._adapter.subject import Capsule, Forward, HiddenTensor, OperatorFinding, Values
from gradgate._case import tree
from gradgate._case.inputs import Inputs
from gradgate._core import Pass
from gradgate._torch.abilities import (
    capturing,
    derivatives,
    effects,
    hidden,
    intent,
    intermediates,
    routes,
    stages,
)
from gradgate._torch.dispatch import auditing, metering
from gradgate._torch.instance.conversion import blank_like
from gradgate._torch.instance.module_subject import ModuleSubject

_VARIANTS: dict[str, Callable[[ModuleSubject, Pass], None]] = {
    "gradients": derivatives.differentiate_once,
    "traced": partial(capturing.capture, with_backward=False),
    "traced_with_backward": partial(capturing.capture, with_backward=True),
    "stepped": intent.stepped,
    "undropped": intent.undropped,
    "recorded_statistics": intent.on_recorded_statistics,
    "compiled": routes.compile_layer,
    "checkpointed": partial(routes.recompute, reentrant=False),
    "checkpointed_reentrantly": partial(routes.recompute, reentrant=True),
    "materialised": routes.materialise,
    "undetached": routes.undetach,
    "recording_cuts": effects.record_cuts,
    "holding_estimators": partial(effects.hold_cuts, every_cut=False),
    "holding_cuts": partial(effects.hold_cuts, every_cut=True),
}


class TorchSubject(ModuleSubject):
    def abilities(self) -> set[str]:
        abilities = super().abilities() | {"layouts", "tape", "stages", "metering", "forward_mode"}
        if self.layer is self.registry:
            abilities |= {"cloning", "saving", "hidden_state"}
        if self.conditions.on_device:
            abilities.add("operator_audit")
        if self.declared.shard:
            abilities.add("sharding")
        return abilities

    def forward(self, run: Pass) -> Forward:
        if run.trace_effects:
            return effects.with_dropped_work(self, partial(super().forward, run))
        return super().forward(run)

    def clone(self) -> "TorchSubject":
        lazy = [buffer for buffer in self.layer.buffers() if isinstance(buffer, torch.nn.UninitializedBuffer)]
        layer = copy.deepcopy(self.layer, {id(buffer): blank_like(buffer) for buffer in lazy})
        inputs = Inputs(self.inputs.bind(self.inputs.masters), copy_leaf)
        parts = [part for _, part in tree.walk(layer)]
        conditions = replace(self.conditions, streams=streams_among([*parts, *globals_of(layer.forward)]))
        made = TorchSubject(layer, layer, self.declared, inputs, conditions)
        if layer.training != self.built_flags[""]:  # Otherwise the copy keeps its own flags, right or wrong.
            made.built_flags = self.built_flags
        return made

    def save(self) -> bytes:
        checkpoint = io.BytesIO()
        torch.save(self.layer.state_dict(), checkpoint)
        return checkpoint.getvalue()

    def load(self, checkpoint: bytes) -> None:
        state = torch.load(io.BytesIO(checkpoint))
        with self.conditions(0):
            self.layer.load_state_dict(state)

    def hidden_tensors(self) -> list[HiddenTensor]:
        return hidden.hidden_tensors(self)

    def open_stages(self, run: Pass) -> list[stages.Stage]:
        return stages.open_stages(self, run)

    def intermediates(self, run: Pass) -> Forward:
        return intermediates.intermediates(self, run)

    def run_sharded(self, run: Pass, upstream: list[Values]) -> Sequence[object]:
        from gradgate._torch.sharding import run_sharded  # It imports torch.distributed.

        return run_sharded(self, run, upstream)

    def meter(self, run: Pass, upstream: list[Values]) -> metering.Usage:
        return metering.meter(self, run, upstream)

    def audit_operators(self, run: Pass, upstream: list[Values]) -> list[auditing.OperatorError]:
        return auditing.audit_operators(self, run, upstream)

    def audit_custom_operators(self, run: Pass) -> list[OperatorFinding]:
        return routes.audit_custom_operators(self, run)

    def variant(self, name: str, run: Pass) -> bool:
        if name.startswith("mapped"):
            routes.map_layer(self, run, int(name.removeprefix("mapped")))
            return True
        if name in _VARIANTS:
            _VARIANTS[name](self, run)
        return name in _VARIANTS

    def jacobian_vector_product(self, run: Pass, tangents: list[Values]) -> list[Capsule]:
        return derivatives.jacobian_vector_product(self, run, tangents)


def copy_leaf(array: object) -> torch.Tensor | None:
    if not isinstance(array, torch.Tensor):
        return None
    return array.detach().clone().requires_grad_(array.requires_grad)
