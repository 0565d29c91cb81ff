"""The backward multiplies the upstream gradient in place.
A residual branch that shares that tensor gets the product too."""

import torch

EXPECT = {"verdict": "fail", "contract": "context", "needs": "nothing"}


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, repaired):
        ctx.save_for_backward(x)
        ctx.repaired = repaired
        return x.sin()

    @staticmethod
    def backward(ctx, grad):
        grad = grad.clone() if ctx.repaired else grad.contiguous()
        return grad.mul_(ctx.saved_tensors[0].cos()), None


class Activation(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, x):
        return Sine.apply(x, self.repaired)


def case():
    return Activation(False), (torch.randn(3, 4),)


def fixed():
    return Activation(True), (torch.randn(3, 4),)
