"""A float32 kernel's backward has the wrong sign, and the fallback for other types is right.
A layer scale of 1e-6 makes the branch small beside the residual."""

import torch

EXPECT = {"verdict": "fail", "contract": ["gradient", "parity"], "needs": "nothing"}


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, repaired):
        ctx.save_for_backward(x)
        ctx.repaired = repaired
        return x.sin()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        sign = -1 if x.element_size() == 4 and not ctx.repaired else 1
        return sign * grad * x.cos(), None


class Block(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.up = torch.nn.Linear(8, 8)
        self.scale = torch.nn.Parameter(torch.full((8,), 1e-6))
        self.repaired = repaired

    def forward(self, x):
        return x + self.scale * Sine.apply(self.up(x), self.repaired)


def case():
    return Block(False), (torch.randn(4, 8),)


def fixed():
    return Block(True), (torch.randn(4, 8),)
