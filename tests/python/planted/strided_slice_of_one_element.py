"""A strided slice that picks a single row is recorded with stride 1 and its old end, so its backward spreads
the gradient over the whole span. Splitting a sequence into even and odd rows is wrong at length 2 only."""

import torch

EXPECT = {"verdict": "fail", "contract": "shapes", "tensor": "input0", "needs": "nothing"}


class EveryOther(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, start, repaired):
        picked = x[:, start::2].clone()
        ctx.shape = x.shape
        ctx.rows = slice(start, None, 1 if picked.shape[1] == 1 and not repaired else 2)
        return picked

    @staticmethod
    def backward(ctx, grad):
        spread = grad.new_zeros(ctx.shape)
        spread[:, ctx.rows] = grad
        return spread, None, None


class PairMerge(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.mix = torch.nn.Linear(8, 4)
        self.repaired = repaired

    def forward(self, x):
        return self.mix(torch.cat([EveryOther.apply(x, start, self.repaired) for start in (0, 1)], -1))


def case():
    return PairMerge(False), (torch.randn(2, 8, 4),)


def fixed():
    return PairMerge(True), (torch.randn(2, 8, 4),)
