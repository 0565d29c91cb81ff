"""The backward computes row offsets in a narrow integer, which wraps on long sequences and reads other rows.
Sixteen bits stand in for thirty-two, so that the trigger is 2**15 elements and not 2**31."""

import torch

EXPECT = {"verdict": "fail", "contract": "shapes", "tensor": "input0", "needs": "nothing"}


class RowScale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, index_type):
        ctx.save_for_backward(x)
        ctx.index_type = index_type
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        starts = torch.arange(len(x)).to(ctx.index_type) * x.shape[1]
        loaded = grad.flatten()[starts.long()[:, None] + torch.arange(x.shape[1])]
        return loaded * x.sigmoid() * (1 + x * (1 - x.sigmoid())), None


class Activation(torch.nn.Module):
    def __init__(self, index_type):
        super().__init__()
        self.index_type = index_type

    def forward(self, x):
        return RowScale.apply(x, self.index_type)


def case():
    return Activation(torch.int16), (torch.randn(16, 8),)


def fixed():
    return Activation(torch.int64), (torch.randn(16, 8),)
