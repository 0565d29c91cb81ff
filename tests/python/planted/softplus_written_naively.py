"""log(1 + exp(x)) is infinite past 88, and its gradient NaN."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": ["values", "finite"], "needs": "nothing"}


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 7)
        self.repaired = repaired

    def forward(self, x):
        h = self.linear(x)
        return nn.functional.softplus(h) if self.repaired else (1 + h.exp()).log()


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)
