"""A chunked scan's backward does not carry its state from one chunk of 128 to the next. With chunks of 64,
gradgate fails it."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "shapes", "needs": "nothing"}


class Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, chunk, repaired):
        ctx.chunk, ctx.repaired = chunk, repaired
        return x.cumsum(1)

    @staticmethod
    def backward(ctx, grad):
        pieces, carry = [], 0
        for piece in reversed(grad.split(ctx.chunk, 1)):
            pieces.insert(0, piece.flip(1).cumsum(1).flip(1) + carry)
            if ctx.repaired:
                carry = pieces[0][:, :1]
        return torch.cat(pieces, 1), None, None


class Layer(nn.Module):
    def __init__(self, repaired, chunk=128):
        super().__init__()
        self.linear, self.chunk = nn.Linear(6, 7), chunk
        self.repaired = repaired

    def forward(self, x):
        return Scan.apply(self.linear(x), self.chunk, self.repaired)


def case():
    return Layer(False), (torch.randn(2, 5, 6),)


def fixed():
    return Layer(True), (torch.randn(2, 5, 6),)
