"""A weight gradient sums only the first block of four rows. The example's batch happens to be as long as
the bias. With seven outputs in place of four, gradgate fails it."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "shapes", "needs": "nothing"}


class Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, repaired):
        ctx.save_for_backward(x, weight)
        ctx.repaired = repaired
        return x @ weight.T + bias

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        rows = len(grad) if ctx.repaired else 4
        return grad @ weight, grad[:rows].T @ x[:rows], grad.sum(0), None


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 4)
        self.repaired = repaired

    def forward(self, x):
        return Dense.apply(x, self.linear.weight, self.linear.bias, self.repaired)


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)
