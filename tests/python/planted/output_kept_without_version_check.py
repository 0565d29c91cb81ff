"""The output is kept for backward as a plain attribute, which autograd does not watch.
An in-place operator after the layer spoils the gradient without an error."""

import torch

EXPECT = {"verdict": "fail", "contract": "context", "needs": "nothing"}


class Tanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, repaired):
        out = x.tanh()
        ctx.out = None if repaired else out.detach()
        ctx.save_for_backward(out if repaired else None)
        return out

    @staticmethod
    def backward(ctx, grad):
        out = ctx.saved_tensors[0] if ctx.out is None else ctx.out
        return grad * (1 - out * out), None


class Activation(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, x):
        return Tanh.apply(x, self.repaired)


def case():
    return Activation(False), (torch.randn(3, 4),)


def fixed():
    return Activation(True), (torch.randn(3, 4),)
