"""A quantiser uses a straight-through estimator on purpose, and the case has the declaration that
gradgate's hint gives. The layer after it reads its scale with item(), which cuts it from the tape by
mistake."""

import gradgate
import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "tape", "tensor": "scale", "needs": "nothing"}


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.encode, self.decode = nn.Linear(6, 7), nn.Linear(7, 3)
        self.scale = nn.Parameter(torch.tensor(1.5))
        self.repaired = repaired

    def forward(self, x):
        h = self.encode(x)
        h = h + ((4 * h).round() / 4 - h).detach()
        return self.decode(h) * (self.scale if self.repaired else self.scale.item())


def case():
    return gradgate.layer(Layer(False), torch.randn(4, 6)).surrogate("straight-through")


def fixed():
    return gradgate.layer(Layer(True), torch.randn(4, 6)).surrogate("straight-through")


def faulty(make):
    """Plain PyTorch."""
    layer = Layer(make is fixed)
    layer(torch.randn(4, 6)).sum().backward()
    return layer.scale.grad is None
