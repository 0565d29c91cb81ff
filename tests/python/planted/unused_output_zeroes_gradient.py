"""A function with two outputs gives up when either upstream gradient is missing.
A caller that uses only one output gets zeros."""

import torch

EXPECT = {"verdict": "fail", "contract": "context", "tensor": "input0", "needs": "nothing"}


class Both(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, repaired):
        ctx.set_materialize_grads(repaired)
        ctx.save_for_backward(x)
        return x.sin(), x * x

    @staticmethod
    def backward(ctx, first, second):
        (x,) = ctx.saved_tensors
        if first is None or second is None:
            return torch.zeros_like(x), None
        return first * x.cos() + 2 * second * x, None


class Features(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, x):
        return Both.apply(x, self.repaired)


def case():
    return Features(False), (torch.randn(3, 4),)


def fixed():
    return Features(True), (torch.randn(3, 4),)
