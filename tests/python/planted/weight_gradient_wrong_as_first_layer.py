"""The activation's slope is applied only in the branch that makes the input's gradient.
As a model's first layer, whose input needs none, the weight gets a wrong gradient."""

import torch

EXPECT = {"verdict": "fail", "contract": "context", "tensor": "weight", "needs": "nothing"}


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, repaired):
        out = (x @ weight).tanh()
        ctx.save_for_backward(x, weight, out)
        ctx.repaired = repaired
        return out

    @staticmethod
    def backward(ctx, grad):
        x, weight, out = ctx.saved_tensors
        if ctx.needs_input_grad[0] or ctx.repaired:
            grad = grad * (1 - out * out)
        return grad @ weight.T if ctx.needs_input_grad[0] else None, x.T @ grad, None


class Dense(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(4, 3) / 2)
        self.repaired = repaired

    def forward(self, x):
        return Fused.apply(x, self.weight, self.repaired)


def case():
    return Dense(False), (torch.randn(3, 4),)


def fixed():
    return Dense(True), (torch.randn(3, 4),)
