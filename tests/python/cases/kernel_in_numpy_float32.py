"""A correct custom function that hands its data to NumPy as float32, where no cast can be promoted."""

import numpy as np
import torch

EXPECT = {"verdict": "pass"}


class Sinh(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.x = x.detach().numpy().astype(np.float32)
        return x.new_tensor(np.sinh(ctx.x))

    @staticmethod
    def backward(ctx, grad):
        return grad * grad.new_tensor(np.cosh(ctx.x))


class Head(torch.nn.Linear):
    def forward(self, x):
        return Sinh.apply(super().forward(x))


def case():
    return Head(4, 3), (torch.randn(5, 4),)
