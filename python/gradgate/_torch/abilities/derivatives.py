"""Second derivatives and forward-mode derivatives."""

from contextlib import ExitStack
from operator import setitem

import torch
from torch import Tensor
from torch.autograd import forward_ad

from gradgate._adapter.errors import Unsupported, describe
from gradgate._adapter.generators import seeded
from gradgate._adapter.subject import Capsule, Values
from gradgate._core import Pass
from gradgate._torch.instance import memory
from gradgate._torch.instance.module_subject import ModuleSubject, Tensors


def _random_like(output: Tensor) -> Tensor:
    narrow = torch.complex64 if output.is_complex() else torch.float32
    return torch.randn(output.shape, dtype=narrow, device="cpu").to(output.device, output.dtype)


def differentiate_once(subject: ModuleSubject, run: Pass) -> None:
    subject.evaluate(run, subject.copy_inputs(run))
    claiming = [name for name, output in subject.outputs.items() if output.requires_grad]
    if not claiming:
        raise Unsupported("no output claims a gradient")
    differentiated = [binding for binding in subject.bindings() if binding.role in ("parameter", "input")]
    upstream = {f"upstream{place}": name for place, name in enumerate(claiming)}
    with seeded(run.seed):
        for slot, name in upstream.items():
            subject.inputs.masters[slot] = _random_like(subject.outputs[name]).requires_grad_()
    first_order = subject.program

    def gradients(copies: Tensors) -> Tensors:
        recording = torch.is_grad_enabled()
        sources = [binding for binding in differentiated if binding.tensor.requires_grad]
        with torch.enable_grad():
            if not recording:
                copies = {name: master.clone() for name, master in subject.inputs.masters.items()}
            outputs = first_order(copies)
            found = torch.autograd.grad(
                [outputs[name] for name in claiming],
                [binding.tensor for binding in sources],
                [copies[slot] for slot in upstream],
                create_graph=recording,
                allow_unused=True,
            )
        pairs = zip(sources, found, strict=True)
        return {f"grad({source.name})": memory.dense(each) for source, each in pairs if each is not None}

    subject.program = gradients
    try:
        subject.evaluate(run, subject.copy_inputs(run))
    except RuntimeError as error:
        raise Unsupported(f"its backward cannot be recorded: {describe(error)}") from error


def jacobian_vector_product(subject: ModuleSubject, run: Pass, tangents: list[Values]) -> list[Capsule]:
    if any(isinstance(module, torch.jit.ScriptModule) for module in subject.registry.modules()):
        raise Unsupported("the parameters of a TorchScript module cannot be given tangents")
    copies = subject.copy_inputs(run)
    with ExitStack() as stack:
        stack.enter_context(forward_ad.dual_level())
        for slot, values in enumerate(tangents):
            if not len(values):
                continue
            binding = subject.binding(slot)
            if binding.tensor.layout is not torch.strided:
                raise Unsupported(f"{binding.name} is sparse, and cannot be given a tangent")
            tangent = memory.from_values(values, binding.tensor)
            if binding.table is subject.inputs.masters:
                copies[binding.key] = forward_ad.make_dual(copies[binding.key], tangent)
                continue
            dual = forward_ad.make_dual(binding.tensor, tangent)
            for place in [each for each in (binding, *binding.ties) if each.tensor is binding.tensor]:
                stack.callback(setitem, place.table, place.key, place.tensor)
                place.table[place.key] = dual
        try:
            with subject.running(run):
                outputs = subject.program(copies)
        except NotImplementedError as error:
            raise Unsupported(str(error).partition("\n")[0]) from error
        changes = [(output, forward_ad.unpack_dual(output).tangent) for output in outputs.values()]
        # Cloned, because PyTorch may stand for zeros by a tensor without memory.
        return [
            memory.export(torch.zeros_like(y) if change is None else change.clone()) for y, change in changes
        ]
