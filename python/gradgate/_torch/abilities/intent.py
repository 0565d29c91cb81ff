"""The variants through which a layer is held to what its author meant."""

from functools import partial
from typing import Any

from torch import Tensor

from gradgate._adapter.errors import Unsupported
from gradgate._case.stepping import Stepping
from gradgate._core import Pass
from gradgate._torch.dispatch.interception import Interception, Operator
from gradgate._torch.instance import memory
from gradgate._torch.instance.conditions import uncompiled
from gradgate._torch.instance.module_subject import ModuleSubject, Tensors


class _KeepsEverything(Interception):
    def intercept(self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = operator.overloadpacket.__name__
        if name == "native_dropout":
            return operator(args[0], 0.0, *args[2:], **kwargs)
        # Chances that are a tensor may be what the layer computes.
        if name == "bernoulli_" and not any(isinstance(each, Tensor) for each in args[1:]):
            return args[0].fill_(1)
        return operator(*args, **kwargs)


def stepped(subject: ModuleSubject, run: Pass) -> None:
    if not subject.declared.step:
        raise Unsupported("the case declares no step")
    subject.call = partial(Stepping(subject.declared.step), subject.layer)


def undropped(subject: ModuleSubject, run: Pass) -> None:
    plain = subject.program

    def program(copies: Tensors) -> Tensors:
        with uncompiled(), _KeepsEverything():
            return plain(copies)

    subject.program = program


def on_recorded_statistics(subject: ModuleSubject, run: Pass) -> None:
    """Only in modules without submodules. Another's flag may switch more than its statistics."""
    plain = subject.program
    recording = [
        module
        for module in subject.registry.modules()
        if not module._modules and any(each.dtype in memory.FLOATING for each in module.buffers())
    ]

    def program(copies: Tensors) -> Tensors:
        flags = [module.training for module in recording]
        try:
            for module in recording:
                module.training = False
            return plain(copies)
        finally:
            for module, flag in zip(recording, flags, strict=True):
                module.training = flag

    subject.program = program
