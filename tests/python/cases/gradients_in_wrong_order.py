"""A scale whose backward returns the gradients of its two arguments in the wrong order.
Both have one shape, so autograd accepts them."""

import torch

EXPECT = {"verdict": "fail", "contract": "gradient", "tensor": "gain"}


class Multiply(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, gain):
        ctx.save_for_backward(x, gain)
        return x * gain

    @staticmethod
    def backward(ctx, grad):
        x, gain = ctx.saved_tensors
        return grad * x, grad * gain


class FixedMultiply(Multiply):
    @staticmethod
    def backward(ctx, grad):
        return Multiply.backward(ctx, grad)[::-1]


class Gain(torch.nn.Module):
    def __init__(self, op):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(3, 4))
        self.op = op

    def forward(self, x):
        return self.op.apply(x, self.gain)


def case():
    return Gain(Multiply), (torch.randn(3, 4),)


def fixed():
    return Gain(FixedMultiply), (torch.randn(3, 4),)
