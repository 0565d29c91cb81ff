"""The float32 branch of a layer computes twice what its float64 branch does.
Each agrees with its own gradient."""

import torch
import torch.nn.functional as F

EXPECT = {"verdict": "fail", "contract": "parity", "needs": "nothing"}


class Dense(torch.nn.Linear):
    def __init__(self, factor):
        super().__init__(8, 8)
        self.factor = factor

    def forward(self, x):
        y = super().forward(x)
        if x.element_size() == 4:
            return self.factor * y * (1 + (y / 2).tanh())
        return F.silu(y)


def case():
    return Dense(1.0), (torch.randn(4, 8),)


def fixed():
    return Dense(0.5), (torch.randn(4, 8),)
