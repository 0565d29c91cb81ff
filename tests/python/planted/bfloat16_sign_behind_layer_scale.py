"""A kernel that takes only bfloat16 returns its weight's gradient with the wrong sign. It sits behind a
layer scale of 1e-5, as in ConvNeXt."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "gradient", "needs": "nothing"}


class Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, weight, repaired):
        assert x.dtype == torch.bfloat16
        ctx.save_for_backward(x, weight)
        ctx.repaired = repaired
        return x @ weight

    @staticmethod
    def backward(ctx, grad):
        x, weight = ctx.saved_tensors
        return grad @ weight.T, (1 if ctx.repaired else -1) * x.T @ grad, None


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(6, 6).bfloat16())
        self.scale = nn.Parameter(torch.full((6,), 1e-5).bfloat16())
        self.repaired = repaired

    def forward(self, x):
        return x + self.scale * Product.apply(x, self.weight, self.repaired)


def case():
    return Layer(False), (torch.randn(4, 6).bfloat16(),)


def fixed():
    return Layer(True), (torch.randn(4, 6).bfloat16(),)
