"""A loss over packed sequences, with offsets that must rise from zero to the number of tokens. Like most
kernels it does not check that, and its backward is right only for such offsets."""

import gradgate
import torch
import torch.nn.functional as F

EXPECT = {"verdict": "pass", "needs": "declaration"}


class SumOfMeans(torch.autograd.Function):
    @staticmethod
    def forward(ctx, losses, offsets):
        ctx.spans, ctx.count = (
            list(zip(offsets[:-1].tolist(), offsets[1:].tolist(), strict=True)),
            len(losses),
        )
        return sum((losses[a:b].sum() / max(b - a, 1) for a, b in ctx.spans), losses.new_zeros(()))

    @staticmethod
    def backward(ctx, grad):
        spread = grad.new_zeros(ctx.count)
        for a, b in ctx.spans:
            spread[a:b] = grad / max(b - a, 1)
        return spread, None


class PackedLoss(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(4, 6)

    def forward(self, hidden, labels, offsets):
        return SumOfMeans.apply(F.cross_entropy(self.head(hidden), labels, reduction="none"), offsets)


def case():
    return PackedLoss(), (torch.randn(10, 4), torch.randint(6, (10,)), torch.tensor([0, 3, 4, 8, 10]))


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).axes("token _, token, _ -> ")
