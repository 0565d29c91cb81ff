"""A GELU's float32 backward is 0.1% too large, and its float64 path is right."""

import torch
import torch.nn.functional as F

EXPECT = {"verdict": "fail", "contract": ["gradient", "parity"], "tensor": "input0", "needs": "nothing"}


class Gelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, factor):
        ctx.save_for_backward(x)
        ctx.factor = factor
        return F.gelu(x)

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        slope = 0.5 * (1 + (x / 2**0.5).erf()) + x * (-x * x / 2).exp() / (2 * torch.pi) ** 0.5
        return grad * slope * (ctx.factor if x.element_size() == 4 else 1), None


class Activation(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return Gelu.apply(x, self.factor)


def case():
    return Activation(1.001), (torch.randn(6, 8),)


def fixed():
    return Activation(1.0), (torch.randn(6, 8),)
