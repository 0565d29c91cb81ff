"""Other ways in which a model's owner runs a layer: compiled, mapped, recomputed, or built without memory."""

import copy
import os
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from gradgate._adapter.errors import Unsupported, describe, is_deliberate, user_frames
from gradgate._adapter.subject import OperatorFinding
from gradgate._core import Pass
from gradgate._torch.dispatch.inspection import Inspector, Undetached
from gradgate._torch.instance.module_subject import ModuleSubject, Tensors


def compile_layer(subject: ModuleSubject, run: Pass) -> None:
    torch.compiler.reset()  # Every instance is compiled anew, and there is a limit on how often.
    call = subject.call

    def layer(*args: Any, **kwargs: Any) -> Any:
        return call(*args, **kwargs)

    subject.call = torch.compile(layer, backend=os.environ.get("GRADGATE_COMPILE_BACKEND", "aot_eager"))
    subject.conditions = subject.conditions.unwatched()


def map_layer(subject: ModuleSubject, run: Pass, place: int) -> None:
    """The example is the middle one of three samples."""
    eager = subject.program

    def program(copies: Tensors) -> Tensors:
        places = {name: min(place, x.ndim) for name, x in copies.items() if x.requires_grad}
        if not places:
            raise Unsupported("no floating input can be mapped over")
        stacked = [
            torch.stack([0.9 * copies[name].detach(), copies[name], 0.8 * copies[name].detach()], axis)
            for name, axis in places.items()
        ]

        def one(*sample: Tensor) -> Tensors:
            return eager(copies | dict(zip(places, sample, strict=True)))

        outputs = torch.vmap(one, in_dims=tuple(places.values()))(*stacked)
        return {name: y[1] for name, y in outputs.items()}

    subject.program = program


def recompute(subject: ModuleSubject, run: Pass, reentrant: bool) -> None:
    eager = subject.program

    def program(copies: Tensors) -> Tensors:
        names: list[str] = []

        def flat(_: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
            outputs = eager({name: x.clone() for name, x in zip(copies, tensors, strict=True)})
            names[:] = outputs
            return tuple(outputs.values())

        # A reentrant checkpoint gives no gradients at all unless an argument asks for one.
        outputs = checkpoint(
            flat, torch.ones((), requires_grad=True), *copies.values(), use_reentrant=reentrant
        )
        return dict(zip(names, outputs, strict=True))

    subject.program = program


def _children_first(module: torch.nn.Module) -> Iterator[torch.nn.Module]:
    for child in module.children():
        yield from _children_first(child)
    yield module


def materialise(subject: ModuleSubject, run: Pass) -> None:
    layer = subject.registry
    if layer is not subject.layer:
        raise Unsupported("a function has no checkpoint")
    saved = copy.deepcopy(layer.state_dict())
    with torch.no_grad(), subject.conditions(run.seed):
        for tensor in (*layer.parameters(), *layer.buffers()):
            tensor.fill_(torch.nan if tensor.is_floating_point() or tensor.is_complex() else 0)
        for module in _children_first(layer):
            if callable(reset := getattr(module, "reset_parameters", None)):
                reset()
        layer.load_state_dict(saved)
    subject.flush_caches()


def undetach(subject: ModuleSubject, run: Pass) -> None:
    eager = subject.program

    def program(copies: Tensors) -> Tensors:
        with Undetached():
            return eager(copies)

    subject.program = program


_PROMISES = {
    "test_schema": (
        "writes or aliases an argument otherwise than it declares",
        "name what it writes in mutates_args, and return no view of an argument",
    ),
    "test_faketensor": (
        "has a fake kernel whose results are not like the real ones",
        "the fake kernel must give the real one's shapes, types and strides",
    ),
}


def _has_fake_kernel(operator: Any, args: Any, kwargs: Any) -> bool:
    on_meta = torch.utils._pytree.tree_map_only(Tensor, lambda x: x.to("meta"), (args, kwargs))
    try:
        operator(*on_meta[0], **on_meta[1])
    except Exception as error:
        # A compiler loudly refuses an operator that has none. One that throws is the user's to mend.
        return bool(user_frames(error)) and not is_deliberate(error)
    return True


def audit_custom_operators(subject: ModuleSubject, run: Pass) -> list[OperatorFinding]:
    inspector = Inspector()
    subject.evaluate(run, subject.copy_inputs(run), inspector)
    findings: list[OperatorFinding] = []
    for operator, args, kwargs in {call[0]: call for call in inspector.operator_calls}.values():
        for test, (message, hint) in _PROMISES.items():
            if test == "test_faketensor" and not _has_fake_kernel(operator, args, kwargs):
                continue
            with subject.conditions.unwatched()(run.seed):
                result = torch.library.opcheck(
                    operator, args, kwargs, test_utils=test, raise_exception=False
                )[test]
            # opcheck compares the arguments with operators that some types, such as float8, lack.
            if isinstance(result, Exception) and not isinstance(result, NotImplementedError):
                findings.append(
                    OperatorFinding(str(operator), f"{operator} {message}: {describe(result)}", hint)
                )
    return findings
