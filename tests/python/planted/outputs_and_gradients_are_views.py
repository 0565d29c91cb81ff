"""A fused residual add that also returns a view of its first input. Its backward hands one upstream tensor
on to both inputs, as the built-in sum does, and writes to nothing."""

import torch

EXPECT = {"verdict": "pass", "needs": "nothing"}


class Add(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, residual):
        return x + residual

    @staticmethod
    def backward(ctx, grad):
        return grad, grad


class Join(torch.nn.Module):
    def forward(self, x, residual):
        return Add.apply(x, residual), x.flatten(1)


def case():
    return Join(), tuple(torch.randn(2, 3, 5, 4))
