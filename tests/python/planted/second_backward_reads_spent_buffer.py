"""A fused feed-forward block turns its saved activations into their gradient where they lie, unseen by
autograd. The first backward is right, and a second one over the retained graph is wrong without an
error."""

import torch

EXPECT = {"verdict": "fail", "contract": "context", "needs": "nothing"}


class Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, up, down, reuse):
        hidden = (x @ up).tanh()
        ctx.save_for_backward(x, up, down, hidden)
        ctx.reuse = reuse
        return hidden @ down

    @staticmethod
    def backward(ctx, grad):
        x, up, down, hidden = ctx.saved_tensors
        to_down, inner = hidden.T @ grad, grad @ down.T * (1 - hidden * hidden)
        if ctx.reuse:
            inner = hidden.data.copy_(inner)
        return inner @ up.T, x.T @ inner, to_down, None


class FeedForward(torch.nn.Module):
    def __init__(self, reuse):
        super().__init__()
        self.up = torch.nn.Parameter(torch.randn(4, 8) / 2)
        self.down = torch.nn.Parameter(torch.randn(8, 4) / 3)
        self.reuse = reuse

    def forward(self, x):
        return Fused.apply(x, self.up, self.down, self.reuse)


def case():
    return FeedForward(True), (torch.randn(4, 4),)


def fixed():
    return FeedForward(False), (torch.randn(4, 4),)
