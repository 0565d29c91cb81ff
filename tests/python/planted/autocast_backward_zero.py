"""Under autocast a custom function gets bfloat16, where its backward returns zeros.
Autocast leaves float64 alone, so the wide build is right."""

import torch

EXPECT = {"verdict": "fail", "contract": ["gradient", "parity"], "needs": "nothing"}


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return x.sin()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x.cos() * (ctx.factor if x.dtype == torch.bfloat16 else 1), None


class Block(torch.nn.Linear):
    def __init__(self, factor):
        super().__init__(8, 8)
        self.factor = factor

    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return Sine.apply(super().forward(x), self.factor)


def case():
    return Block(0), (torch.randn(4, 8),)


def fixed():
    return Block(1), (torch.randn(4, 8),)
