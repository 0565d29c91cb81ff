"""Makes a subject from what a case returned: on the right device, in the right precision."""

from dataclasses import replace
from types import MethodType
from typing import Any

import torch
from torch import Tensor

from gradgate._adapter.devices import watch_torch_device
from gradgate._adapter.errors import Unsupported
from gradgate._adapter.generators import globals_of, streams_among
from gradgate._case import tree
from gradgate._case.inputs import Inputs, constant_names, named_arrays
from gradgate._case.layer import Declarations
from gradgate._torch.devices import bridge
from gradgate._torch.devices.engines import engine_named
from gradgate._torch.dispatch.unwritten import code_names
from gradgate._torch.instance.conditions import Conditions
from gradgate._torch.instance.conversion import convert, stays_on_host, widest
from gradgate._torch.instance.memory import FLOATING
from gradgate._torch.instance.stock import with_stock_declarations
from gradgate._torch.instance.subject import TorchSubject

_SINGLE = frozenset({torch.float32, torch.complex64})


def _normalise(layer: Any, declared: Declarations) -> tuple[Any, Declarations]:
    if isinstance(layer, type) and issubclass(layer, torch.autograd.Function):
        return layer.apply, declared
    if isinstance(layer, MethodType) and tree.is_module(layer.__self__) and not declared.forward:
        return layer.__self__, replace(declared, forward=layer.__func__)
    return layer, declared


def _registry_of(function: object, inputs: set[int]) -> torch.nn.Module:
    """The modules and tensors that a function refers to, under the names of its variables."""
    registry = torch.nn.Module()
    for name, part in tree.walk(function, into_modules=False):
        if isinstance(part, torch.nn.Module):
            registry._modules[name] = part
        elif isinstance(part, Tensor) and part.is_leaf and id(part) not in inputs:
            table: dict[str, Any] = registry._parameters if part.requires_grad else registry._buffers
            table[name] = part
    registry.training = any(module.training for module in registry.children())
    return registry


def _may_be_lengths(array: object) -> bool:
    return isinstance(array, Tensor) and array.is_cpu and array.ndim <= 1 and array.dtype not in FLOATING


def torch_subject(
    layer: Any, declared: Declarations, example: int, engine: str, float64: bool
) -> TorchSubject:
    layer, declared = _normalise(layer, declared)
    declared = with_stock_declarations(layer, declared)
    arrays = named_arrays(declared.examples[example])
    given = arrays.values()
    on_host = {id(array) for name, array in arrays.items() if stays_on_host(name)}
    parts = [part for _, part in tree.walk(layer)]
    tensors = [part for part in parts if isinstance(part, Tensor)]
    dtypes = {part.dtype for part in (*tensors, *given) if isinstance(part, Tensor)} & FLOATING.keys()
    opened = None if engine == "reference" else engine_named(engine)
    device = opened.device if opened else None
    if float64 and opened and not opened.has_float64:
        raise Unsupported(f"the engine {engine} has no float64")

    def adopt(array: object) -> Tensor | None:
        if not isinstance(array, Tensor):
            return None
        dtype = widest(array.dtype) if float64 else array.dtype
        place = device if device and id(array) not in on_host else array.device
        return array.detach().to(place, dtype, copy=True)

    inputs = Inputs(declared.examples[example], adopt)
    constants = constant_names(declared)
    for name, master in inputs.masters.items():
        constant = not constants.isdisjoint([name, *inputs.aliases[name]])
        # Most sparse inputs are fixed graphs, which many operators cannot differentiate.
        wanted = master.layout is torch.strided or arrays[name].requires_grad
        master.requires_grad_(master.dtype in FLOATING and wanted and not constant)

    convert(tensors, float64, device)
    registry = layer if isinstance(layer, torch.nn.Module) else _registry_of(layer, set(map(id, given)))
    if device:
        registry.to(device)  # Nothing is left to move, but recurrent layers repack their weights.
    devices = {tensor.device for tensor in (*tensors, *inputs.masters.values()) if not tensor.is_cpu}
    devices |= {device} if device else set()
    for each in devices:
        if each.type != "meta":
            watch_torch_device(each)
    conditions = Conditions(
        streams=streams_among([*parts, *globals_of(getattr(layer, "forward", layer))]),
        promoted=frozenset(d for d in _SINGLE | dtypes if float64 and d != widest(d)),
        default_dtype=torch.float64 if float64 else declared.default_dtype,
        float32=dtypes | {declared.default_dtype} <= _SINGLE,
        on_device=bool(devices),
        engine=opened,
        asserts=any(each.type != bridge.DEVICE_TYPE for each in devices),
        moved_lengths=device is not None and any(map(_may_be_lengths, given)),
        code=code_names(parts),
    )
    return TorchSubject(layer, registry, declared, inputs, conditions)
