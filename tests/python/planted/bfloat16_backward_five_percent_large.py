"""A kernel's bfloat16 backward is 5% too large, and its float64 path is right."""

import torch
import torch.nn.functional as F

EXPECT = {"verdict": "fail", "contract": ["gradient", "parity"], "tensor": "input0", "needs": "nothing"}


class Silu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return F.silu(x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        wide = x.double()
        slope = wide.sigmoid() * (1 + wide * (1 - wide.sigmoid()))
        return (grad * slope * (ctx.factor if x.dtype == torch.bfloat16 else 1)).to(x.dtype), None


class Activation(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return Silu.apply(x, self.factor)


def case():
    return Activation(1.05), (torch.randn(8, 32).bfloat16(),)


def fixed():
    return Activation(1.0), (torch.randn(8, 32).bfloat16(),)
