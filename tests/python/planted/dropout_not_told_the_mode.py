"""F.dropout is not given self.training, so it drops in eval mode too."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "purity", "needs": "nothing"}


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 7)
        self.repaired = repaired

    def forward(self, x):
        h = self.linear(x)
        return (
            nn.functional.dropout(h, 0.5, self.training) if self.repaired else nn.functional.dropout(h, 0.5)
        )


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)
