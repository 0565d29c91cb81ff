"""A PyTorch block around a hand-written backward: `gradgate check torch_layers.py`."""

from typing import Any

import gradgate
import torch
from torch import Tensor, nn


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Any:
        (x,) = ctx.saved_tensors
        gate = x.sigmoid()
        return upstream * (gate + x * gate * (1 - gate))


class FeedForward(nn.Module):
    def __init__(self, width: int, activation: Any = Swish) -> None:
        super().__init__()
        self.up = nn.Linear(width, 2 * width)
        self.activation = activation
        self.dropout = nn.Dropout(0.1)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Any:
        change = self.down(self.dropout(self.activation.apply(self.up(x))))
        return x + (change if mask is None else change * mask)


def case() -> tuple[nn.Module, tuple[Tensor]]:
    return FeedForward(6), (torch.randn(2, 5, 6),)


def case_masked() -> gradgate.Layer:
    mask = (torch.rand(2, 5, 1) < 0.7).float()
    return gradgate.layer(FeedForward(6), torch.randn(2, 5, 6), mask=mask).constant("mask")


def case_function() -> gradgate.Layer:
    return gradgate.layer(Swish, torch.randn(7)).example(10 * torch.randn(3, 2))
