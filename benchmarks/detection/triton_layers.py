"""A Triton kernel, run by its interpreter, which needs no GPU."""

import importlib
import os
from typing import Any

import torch
from torch import Tensor

from benchmarks.detection.narrow_layers import Function

os.environ["TRITON_INTERPRET"] = "1"
triton: Any = importlib.import_module("triton")
tl: Any = importlib.import_module("triton.language")
BLOCK = 1024


def _swish(
    source: Any, upstream: Any, result: Any, count: Any, backward: tl.constexpr, block: tl.constexpr
) -> None:
    places = tl.program_id(0) * block + tl.arange(0, block)
    x = tl.load(source + places, mask=places < count).to(tl.float32)
    gate = 1 / (1 + tl.exp(-x))
    value = x * gate
    if backward:
        value = tl.load(upstream + places, mask=places < count).to(tl.float32) * (gate + value * (1 - gate))
    tl.store(result + places, value, mask=places < count)


_kernel = triton.jit(_swish)


def _launch(x: Tensor, upstream: Tensor, backward: bool) -> Tensor:
    if x.dtype == torch.float64:  # Kernels come with a plain fallback.
        gate = x.sigmoid()
        return upstream * gate * (1 + x * (1 - gate)) if backward else x * gate
    result = torch.empty(x.shape, dtype=torch.float32)
    grid = (triton.cdiv(x.numel(), BLOCK),)
    _kernel[grid](x.contiguous(), upstream.contiguous(), result, x.numel(), backward, BLOCK)
    return result.to(x.dtype)


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return _launch(x.detach(), x.detach(), False)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        return _launch(ctx.saved_tensors[0].detach(), upstream, True)


def swish(dtype: torch.dtype) -> Function:
    function: Function = Swish.apply
    return function


LAYERS = {"triton swish": swish}
