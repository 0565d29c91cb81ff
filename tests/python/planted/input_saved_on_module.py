"""The input is kept on the module instead of in the call's own context.
After two forwards, both backwards read the second input."""

import torch

EXPECT = {"verdict": "fail", "contract": "context", "needs": "nothing"}


class Sine(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, module):
        ctx.module = module
        (ctx if module.repaired else module).kept = x.detach().clone()
        return x.sin()

    @staticmethod
    def backward(ctx, grad):
        return grad * (ctx if ctx.module.repaired else ctx.module).kept.cos(), None


class Activation(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, x):
        return Sine.apply(x, self)


def case():
    return Activation(False), (torch.randn(3, 4),)


def fixed():
    return Activation(True), (torch.randn(3, 4),)
