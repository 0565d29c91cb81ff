"""Interleaved query heads find their key head by the remainder over the number of key heads. The backward
takes the remainder over the group size instead, which is the same only when the two are equal, as for 4 and
2 heads."""

import torch

EXPECT = {"verdict": "fail", "contract": "shapes", "needs": "nothing"}


class ShareHeads(torch.autograd.Function):
    @staticmethod
    def forward(ctx, kv, query_heads, repaired):
        ctx.heads = kv.shape[1]
        ctx.divisor = ctx.heads if repaired else max(query_heads // ctx.heads, 1)
        return kv[:, torch.arange(query_heads) % ctx.heads]

    @staticmethod
    def backward(ctx, grad):
        summed = grad.new_zeros(len(grad), max(ctx.heads, ctx.divisor), *grad.shape[2:])
        summed.index_add_(1, torch.arange(grad.shape[1]) % ctx.divisor, grad)
        return summed[:, : ctx.heads], None, None


class GroupedAttention(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, q, k, v):
        k, v = (ShareHeads.apply(t, q.shape[1], self.repaired) for t in (k, v))
        return (q @ k.mT / 2).softmax(-1) @ v


def inputs():
    return torch.randn(2, 4, 4, 4), torch.randn(2, 2, 4, 4), torch.randn(2, 2, 4, 4)


def case():
    return GroupedAttention(False), inputs()


def fixed():
    return GroupedAttention(True), inputs()
