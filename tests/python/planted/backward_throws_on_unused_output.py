"""A fused add and norm asks for missing upstream gradients as None, and adds one without looking.
The last block of a model does not use the residual. torch.autograd.gradcheck rejects it."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "context", "needs": "nothing"}


class AddTanh(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, residual, repaired):
        ctx.set_materialize_grads(repaired)
        total = x + residual
        ctx.save_for_backward(total)
        return total.tanh(), total

    @staticmethod
    def backward(ctx, grad, grad_total):
        (total,) = ctx.saved_tensors
        both = grad * (1 - total.tanh() ** 2) + grad_total
        return both, both, None


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, x, residual):
        return AddTanh.apply(x, residual, self.repaired)


def case():
    return Layer(False), (torch.randn(4, 6), torch.randn(4, 6))


def fixed():
    return Layer(True), (torch.randn(4, 6), torch.randn(4, 6))
