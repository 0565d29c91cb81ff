"""A loss takes the logarithm of a ReLU with no epsilon. On the case's own example some losses are infinite,
and the gradients are NaN."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "finite", "needs": "nothing"}


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 7)
        self.repaired = repaired

    def forward(self, x):
        h = self.linear(x)
        rate = nn.functional.softplus(h) + 1e-3 if self.repaired else h.clamp(min=0) * h.sigmoid()
        return rate - rate.log()


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)
