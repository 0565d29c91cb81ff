"""A capsule's squash takes the root of a sum of squares. A row of zeros, such as padding, gives a finite
output and a NaN gradient. The example is random, as most are."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": ["values", "finite"], "needs": "nothing"}


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 7, bias=False)
        self.repaired = repaired

    def forward(self, x):
        h = self.linear(x)
        squares = h.square().sum(-1, keepdim=True)
        return h * (squares + (1e-8 if self.repaired else 0)).sqrt() / (1 + squares)


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)
