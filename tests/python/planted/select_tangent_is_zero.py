"""A select between a constant and a traced value has a right backward, but its forward-mode rule hands the
tangent to the constant's branch. With a condition that is false throughout, the product is zero."""

import torch

EXPECT = {"verdict": "fail", "contract": "forward_mode", "needs": "nothing"}


class FillWhere(torch.autograd.Function):
    @staticmethod
    def forward(x, chosen, repaired):
        return x.masked_fill(chosen, 0.0)

    @staticmethod
    def setup_context(ctx, inputs, output):
        _, ctx.chosen, ctx.repaired = inputs

    @staticmethod
    def backward(ctx, grad):
        return grad * ~ctx.chosen, None, None

    @staticmethod
    def jvp(ctx, tangent, *_):
        return tangent * (~ctx.chosen if ctx.repaired else ctx.chosen)


class Guarded(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
        self.repaired = repaired

    def forward(self, x):
        y = self.linear(x)
        return FillWhere.apply(y, y.abs() > 100, self.repaired)


def case():
    return Guarded(False), (torch.randn(2, 4),)


def fixed():
    return Guarded(True), (torch.randn(2, 4),)
