"""A Triton softmax against PyTorch's. Without a GPU, run it with TRITON_INTERPRET=1."""

import math
from typing import Any

import gradgate
import torch
import triton
import triton.language as tl
from torch import Tensor

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


@triton.jit
def forward_kernel(x: Any, y: Any, width: Any, FILL: tl.constexpr, BLOCK: tl.constexpr) -> None:
    places, inside = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    row = tl.load(x + places, mask=inside, other=FILL)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + places, weights / tl.sum(weights, 0), mask=inside)


@triton.jit
def backward_kernel(y: Any, dy: Any, dx: Any, width: Any, BLOCK: tl.constexpr) -> None:
    places, inside = tl.program_id(0) * width + tl.arange(0, BLOCK), tl.arange(0, BLOCK) < width
    shares, upstream = tl.load(y + places, mask=inside, other=0), tl.load(dy + places, mask=inside, other=0)
    tl.store(dx + places, shares * (upstream - tl.sum(shares * upstream, 0)), mask=inside)


class Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, fill: float) -> Tensor:
        (rows, width), y = x.shape, x.new_empty(x.shape)
        forward_kernel[(rows,)](x.contiguous(), y, width, fill, triton.next_power_of_2(width))
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        (y,) = ctx.saved_tensors
        (rows, width), dx = y.shape, torch.empty_like(y)
        backward_kernel[(rows,)](y, upstream.contiguous(), dx, width, triton.next_power_of_2(width))
        return dx, None


def softmax(width: int, fill: float) -> gradgate.Layer:
    x = torch.randn(2, width, device=DEVICE)
    return gradgate.layer(Softmax, x, fill).reference(lambda layer, x, fill: x.softmax(-1)).fixed_shapes()


@gradgate.sweep(width=[3, 8, 9])
def case(width: int = 8) -> gradgate.Layer:
    return softmax(width, fill=-math.inf)


@gradgate.sweep(width=[3, 8, 9])
def broken(width: int = 8) -> gradgate.Layer:
    """Past the end of a row it reads zeros, which count in the sum."""
    return softmax(width, fill=0.0)
