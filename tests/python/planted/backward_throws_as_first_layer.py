"""A backward sets the input's gradient only if it is needed, and returns it anyway. It throws as the first
layer of any model."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": ["tape", "context"], "needs": "nothing"}


class Dense(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, bias, repaired):
        ctx.save_for_backward(x, weight)
        ctx.repaired = repaired
        return x @ weight.T + bias

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        if ctx.repaired:
            grad_x = None
        if ctx.needs_input_grad[0]:
            grad_x = grad @ weight
        return grad_x, grad.T @ x, grad.sum(0), None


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
