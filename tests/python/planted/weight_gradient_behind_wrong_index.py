"""The weight's gradient is guarded by needs_input_grad[0]. As a model's first layer the weight never
trains."""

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
        wanted = ctx.needs_input_grad[1 if ctx.repaired else 0]
        return grad @ weight, grad.T @ x if wanted else None, grad.sum(0), None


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
