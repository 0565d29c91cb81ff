"""A graph layer multiplies by a sparse matrix whose stored values need a gradient, and doubles that
gradient."""

import torch

EXPECT = {"verdict": "fail", "contract": "gradient", "needs": "nothing"}


class Propagate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, edges, x, factor):
        ctx.save_for_backward(edges, x)
        ctx.factor = factor
        return torch.sparse.mm(edges, x)

    @staticmethod
    def backward(ctx, grad):
        edges, x = ctx.saved_tensors
        return (ctx.factor * grad @ x.T).sparse_mask(edges.coalesce()), torch.sparse.mm(edges.t(), grad), None


def inputs():
    kept = (torch.arange(5)[:, None] + torch.arange(5)) % 3 == 0
    return (torch.randn(5, 5) * kept).to_sparse().requires_grad_(), torch.randn(5, 3, requires_grad=True)


def fixed():
    return lambda edges, x: Propagate.apply(edges, x, 1), inputs()


def case():
    return lambda edges, x: Propagate.apply(edges, x, 2), inputs()
