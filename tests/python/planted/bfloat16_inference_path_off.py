"""A bfloat16 layer has a path of its own for when autograd is off, and that path is 20% too large."""

import torch
import torch.nn.functional as F

EXPECT = {"verdict": "fail", "contract": "purity", "needs": "nothing"}


class Dense(torch.nn.Linear):
    def __init__(self, factor):
        super().__init__(8, 8)
        self.factor = factor

    def forward(self, x):
        if torch.is_grad_enabled() or x.dtype != torch.bfloat16:
            return F.silu(super().forward(x))
        return self.factor * F.silu(torch.addmm(self.bias, x, self.weight.T))


def case():
    return Dense(1.2).bfloat16(), (torch.randn(4, 8).bfloat16(),)


def fixed():
    return Dense(1.0).bfloat16(), (torch.randn(4, 8).bfloat16(),)
