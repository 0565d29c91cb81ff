"""A lookup's backward writes each row where it should add to it. The example's indices happen to be
distinct."""

import torch

EXPECT = {"verdict": "fail", "contract": "values", "tensor": "input0", "needs": "nothing"}


class Lookup(torch.autograd.Function):
    @staticmethod
    def forward(ctx, table, indices, add):
        ctx.indices, ctx.shape, ctx.add = indices, table.shape, add
        return table[indices]

    @staticmethod
    def backward(ctx, grad):
        return grad.new_zeros(ctx.shape).index_put_((ctx.indices,), grad, accumulate=ctx.add), None, None


def case():
    return Lookup.apply, (torch.randn(8, 3), torch.tensor([4, 1, 7, 2]), False)


def fixed():
    return Lookup.apply, (torch.randn(8, 3), torch.tensor([4, 1, 7, 2]), True)
