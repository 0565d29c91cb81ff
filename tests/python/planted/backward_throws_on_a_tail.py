"""A backward sums in blocks of four rows with a reshape, so it throws on three batch sizes in four. The
forward takes them all."""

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
        bias = grad.sum(0) if ctx.repaired else grad.reshape(-1, 4, grad.shape[1]).sum(1).sum(0)
        return grad @ weight, grad.T @ x, bias, None


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 7)
        self.repaired = repaired

    def forward(self, x):
        return Dense.apply(x, self.linear.weight, self.linear.bias, self.repaired)


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)
