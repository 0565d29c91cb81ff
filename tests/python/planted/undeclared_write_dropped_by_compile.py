"""A custom operator fills an output tensor and returns nothing, and does not declare that it writes.
Eager mode runs it, but the compiler sees an operator with no result and no effect, and removes it."""

import torch

EXPECT = {"verdict": "fail", "contract": "pipeline", "needs": "nothing"}


def fill(x: torch.Tensor, out: torch.Tensor) -> None:
    out.copy_(x.tanh())


KERNELS = {
    False: torch.library.custom_op("undeclared_write::silent", fill, mutates_args=()),
    True: torch.library.custom_op("undeclared_write::declared", fill, mutates_args=("out",)),
}
for kernel in KERNELS.values():
    kernel.register_fake(lambda x, out: None)


class Squash(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, repaired):
        out = torch.zeros_like(x)
        KERNELS[repaired](x, out)
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx, grad):
        return grad * (1 - ctx.saved_tensors[0] ** 2), None


class Block(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
        self.repaired = repaired

    def forward(self, x):
        return x + Squash.apply(self.linear(x), self.repaired)


def case():
    return Block(False), (torch.randn(2, 4),)


def fixed():
    return Block(True), (torch.randn(2, 4),)
