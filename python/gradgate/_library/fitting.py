"""Fits a case to a call that nobody described: which inputs are data, and how small they can be."""

import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gradgate._adapter.errors import Unsupported, describe
from gradgate._adapter.generators import preserved
from gradgate._adapter.replica import Replica
from gradgate._adapter.settings import torch_settings
from gradgate._case import tree
from gradgate._case.inputs import named_arrays
from gradgate._case.layer import Example, Layer
from gradgate._library.calls import Call
from gradgate._torch.instance.conversion import TorchReplica

# Inputs with more elements than this, in all, are cut down.
SMALL = 4096
_CUTS = (3, 8, 16, 32, 64)
# What the field calls the inputs that no model trains through.
_TARGET = re.compile(r"(^|_)(targets?|labels?|true|truth|gt)($|_)")
_DATA = re.compile(rf"{_TARGET.pattern}|mask")

Axes = list[tuple[int, int]]  # The id of a tensor, and one of its axes.


def _tensors(example: Example) -> dict[str, Tensor]:
    found = named_arrays(example).items()
    return {name: each for name, each in found if isinstance(each, Tensor) and each.layout is torch.strided}


def floating_outputs(returned: object) -> list[Tensor]:
    found = tree.arrays(returned, "output", into_modules=False).values()
    return [y for y in found if isinstance(y, Tensor) and (y.is_floating_point() or y.is_complex())]


def _call(run: Callable[..., Any], example: Example, copies: dict[int, Tensor]) -> object:
    """On copies that the layer may write to."""
    args, kwargs = Replica({key: each.clone() for key, each in copies.items()})(example)
    return run(*args, **kwargs)


def _run(run: Callable[..., Any], example: Example, copies: dict[int, Tensor]) -> list[Tensor]:
    return floating_outputs(_call(run, example, copies))


def _detached(example: Example) -> dict[int, Tensor]:
    return {id(each): each.detach() for each in _tensors(example).values()}


def _groups(tensors: list[Tensor], length: int) -> Iterator[Axes]:
    """Axes of one length are likely one axis, unless a width happens to equal a sequence's length."""
    axes = [(x, axis) for x in tensors for axis, size in enumerate(x.shape) if size == length]
    groups = [axes, [(x, axis) for x, axis in axes if axis < x.dim() - 1]]
    groups += [[(x, axis) for x, axis in axes if axis != 1]]
    groups += [[each for each in axes if each[1] == place] for place in sorted({a for _, a in axes})]
    yield from map(list, dict.fromkeys(tuple((id(x), axis) for x, axis in each) for each in groups if each))


def _cut(example: Example, axes: Axes, size: int) -> Example:
    originals = {id(each): each for each in _tensors(example).values()}
    cut = _detached(example)
    for key, axis in axes:
        cut[key] = cut[key].narrow(axis, 0, size)
    return Replica({k: x.clone().requires_grad_(originals[k].requires_grad) for k, x in cut.items()})(example)


def shrunk(run: Callable[..., Any], example: Example) -> Example:
    """A corner of each input, along the axes that the layer lets vary."""
    tried: set[int] = set()
    while sum(each.numel() for each in _tensors(example).values()) > SMALL:
        tensors = list(_tensors(example).values())
        length = max({size for each in tensors for size in each.shape} - tried, default=0)
        if length <= _CUTS[0]:
            break
        tried.add(length)
        sizes = [size for size in _CUTS if size < length and (size > _CUTS[0] or length <= _CUTS[1])]
        for axes, size in ((axes, size) for axes in _groups(tensors, length) for size in sizes):
            smaller = _cut(example, axes, size)
            with suppress(Exception), torch.no_grad():
                if not any(y.isnan().any() for y in _run(run, smaller, _detached(smaller))):
                    example = smaller
                    break
    return example


def _parameter_names(layer: Any) -> list[str]:
    try:
        names = list(inspect.signature(layer.forward).parameters)
    except (TypeError, ValueError):
        return []
    return names[1:] if isinstance(layer, type) and names[:1] == ["ctx"] else names


def is_loss(cls: type) -> bool:
    return any(re.search(r"Loss|Criterion", base.__name__) for base in cls.__mro__)


def data_inputs(layer: Any, example: Example, returned: object) -> list[str]:
    """The floating inputs that nobody asked a gradient of, and that are data: masks, indices and targets.

    Getting no gradient is no sign of that, since it is the fault that is sought. Nor is a name alone.
    """
    names = _parameter_names(layer)
    outputs = floating_outputs(returned)
    loss = is_loss(layer if isinstance(layer, type) else type(layer)) or all(y.dim() == 0 for y in outputs)
    floating = [(name, x) for name, x in _tensors(example).items() if x.is_floating_point() or x.is_complex()]
    found = []
    for place, (name, tensor) in enumerate(floating):
        position = re.match(r"input(\d+)", name)
        called = names[int(position[1])] if position and int(position[1]) < len(names) else name
        whole = not tensor.is_complex() and bool((tensor == tensor.round()).all())
        # The first input is what the layer works on, and one of all zeros may be a state to start from.
        counts = whole and place > 0 and len(tensor.unique()) > 1
        target = loss and len(floating) > 1 and _TARGET.search(called)
        if not tensor.requires_grad and (counts or target or (whole and _DATA.search(called))):
            found.append(name)
    return found


def says_in_place(layer: Any) -> bool:
    """PyTorch's way to say that forward writes to its input, which libraries follow."""
    modules = layer.modules() if isinstance(layer, torch.nn.Module) else ()
    return any(getattr(module, "inplace", False) is True for module in modules)


def _under_autocast(device: str, dtype: torch.dtype, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
    with torch.autocast(device, dtype):
        return layer(*args, **kwargs)


def fitted(call: Call, *, in_model: bool) -> Layer:
    """The case of a call, or Unsupported if the call cannot be made again.

    `in_model` says that every tensor which needs a gradient asked for one, and that the caller accepts what
    the layer does to its inputs.
    """
    if call.obstacle:
        raise Unsupported(call.obstacle)
    is_function = isinstance(call.layer, type)
    forward = partial(_under_autocast, *call.autocast) if call.autocast else None
    with preserved(), torch_settings(call.default_dtype):
        try:
            scratch = call.layer.apply if is_function else TorchReplica()(call.layer)
            run = partial(forward, scratch) if forward else scratch
            example = shrunk(run, call.example)
            returned = _call(run, example, _detached(example))
        except Exception as error:
            raise Unsupported(f"the call cannot be made again on a copy: {describe(error)}") from error
        if not tree.arrays(returned, "output", into_modules=False):
            raise Unsupported("the call returns no tensor")
        # A test may mean to give a NaN. In a model, the part that makes one is at fault.
        watched = _tensors(example).values() if in_model else floating_outputs(returned)
        if any(each.isnan().any() for each in watched if each.layout is torch.strided):
            raise Unsupported(
                "its inputs hold NaN" if in_model else "the call gives NaN for the arguments that it got"
            )
        if in_model or is_function:
            constants = [name for name, each in _tensors(example).items() if not each.requires_grad]
        if not in_model and (not is_function or len(constants) == len(_tensors(example))):
            constants = data_inputs(call.layer, example, returned)
    made = Layer(call.layer, example).constant(*constants)
    if forward:
        made.forward(forward)
    if call.wrote_inputs and (in_model or is_function or says_in_place(call.layer)):
        made.writes_inputs()
    return made
