"""A backward that masks the upstream gradient in place, while the skip connection still needs it."""

import torch

EXPECT = {"verdict": "fail", "contract": "gradient"}


class Relu(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clamp(min=0)

    @staticmethod
    def backward(ctx, grad):
        grad[ctx.saved_tensors[0] < 0] = 0
        return grad


class FixedRelu(Relu):
    @staticmethod
    def backward(ctx, grad):
        return Relu.backward(ctx, grad.clone())


class Residual(torch.nn.Linear):
    def __init__(self, op):
        super().__init__(4, 4)
        self.op = op

    def forward(self, x):
        return x + self.op.apply(super().forward(x))


def case():
    return Residual(Relu), (torch.randn(3, 4),)


def fixed():
    return Residual(FixedRelu), (torch.randn(3, 4),)
