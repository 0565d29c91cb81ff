"""Confirms a reported failure element by element, with none of gradgate's code."""

import copy
from typing import Any
from unittest import mock

import torch
from torch.utils._pytree import tree_leaves

from benchmarks.detection.samples import Sample

STEPS = (1e-5, 1e-6, 1e-7)


def weighted_outputs(layer: Any, inputs: list[torch.Tensor]) -> torch.Tensor:
    torch.manual_seed(0)
    # Reformer would seed itself from the operating system.
    with mock.patch("torch.seed", lambda: int(torch.randint(2**30, ()))):
        returned = layer(*(x.clone() for x in inputs))
    outputs = [y for y in tree_leaves(returned) if torch.is_tensor(y) and y.requires_grad]
    flat = torch.cat(
        [(torch.view_as_real(y.resolve_conj()) if y.is_complex() else y).flatten() for y in outputs]
    )
    weights = torch.randn(flat.shape, dtype=flat.dtype, generator=torch.Generator().manual_seed(1))
    return (flat * weights)[flat.isfinite()].sum()


def wrong_element(sample: Sample, name: str) -> str | None:
    """An element whose one-sided slopes agree with each other at every step, and not with backward."""
    layer = copy.deepcopy(sample.layer).double()
    torch.manual_seed(2)
    inputs = [
        (x * (1 - 0.01 * torch.rand_like(x))).detach().contiguous().requires_grad_() if x.requires_grad else x
        for x in sample.inputs
    ]
    tensor = {**dict(layer.named_parameters()), **{f"input{i}": x for i, x in enumerate(inputs)}}[name]
    centre = weighted_outputs(layer, inputs)
    torch.autograd.backward(centre)
    gradient = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad.to_dense()
    for position, claimed in enumerate(gradient.flatten().tolist()):
        original, slopes = float(tensor.data.view(-1)[position]), []
        for step in (sign * step for step in STEPS for sign in (1, -1)):
            tensor.data.view(-1)[position] = original + step
            slopes.append(float((weighted_outputs(layer, inputs) - centre).detach()) / step)
        tensor.data.view(-1)[position] = original
        apart = min(abs(slope - claimed) for slope in slopes)
        if apart > 10 * (max(slopes) - min(slopes)) and apart > 1e-4 * (abs(claimed) + abs(slopes[0])) + 1e-7:
            return f"element {position}: backward {claimed:.4g}, slope {slopes[2]:.4g}"
    return None


def layout_dependence(sample: Sample) -> str | None:
    """Outputs that change when one input's last two axes are swapped in memory alone."""
    inputs = sample.inputs
    expected = float(weighted_outputs(sample.layer, inputs).detach())
    for i, x in enumerate(inputs):
        if x.dim() > 1:
            swapped = [*inputs[:i], x.mT.contiguous().mT, *inputs[i + 1 :]]
            found = float(weighted_outputs(sample.layer, swapped).detach())
            if not abs(found - expected) <= 1e-6 * abs(expected):
                return (
                    f"with input{i} transposed in memory, the outputs sum to {found:.4g}, not {expected:.4g}"
                )
    return None


def confirm(sample: Sample, tensor: str, kind: str) -> str | None:
    return layout_dependence(sample) if kind == "layout" else wrong_element(sample, tensor)
