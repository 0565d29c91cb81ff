"""A correct clipped gate that refuses every type but bfloat16.
A step that is wide enough to rise above its rounding also crosses its kinks."""

import torch

EXPECT = {"verdict": "pass", "needs": "nothing"}


class ClippedGate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, value):
        if gate.dtype != torch.bfloat16 or value.dtype != torch.bfloat16:
            raise TypeError("this kernel takes bfloat16 only")
        ctx.save_for_backward(gate, value)
        return gate.clamp(0, 1) * value

    @staticmethod
    def backward(ctx, grad):
        gate, value = ctx.saved_tensors
        return grad * value * ((gate > 0) & (gate < 1)), grad * gate.clamp(0, 1)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.up = torch.nn.Linear(8, 32)

    def forward(self, x):
        return ClippedGate.apply(*self.up(x).chunk(2, -1))


def case():
    return Block().bfloat16(), (torch.randn(6, 8).bfloat16(),)
