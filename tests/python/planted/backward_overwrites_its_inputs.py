"""A gated activation saves memory by writing its two gradients over its two inputs, unseen by autograd.
Alone it is right, but an earlier op that saved its own output for backward finds a gradient there instead."""

import torch
import torch.nn.functional as F

EXPECT = {"verdict": "fail", "contract": "context", "needs": "nothing"}


class Gated(torch.autograd.Function):
    @staticmethod
    def forward(ctx, gate, value, reuse):
        ctx.save_for_backward(gate, value)
        ctx.reuse = reuse
        return F.silu(gate) * value

    @staticmethod
    def backward(ctx, grad):
        gate, value = ctx.saved_tensors
        to_gate, to_value = (
            grad * value * gate.sigmoid() * (1 + gate * (1 - gate.sigmoid())),
            grad * F.silu(gate),
        )
        if ctx.reuse:
            to_gate, to_value = gate.data.copy_(to_gate), value.data.copy_(to_value)
        return to_gate, to_value, None


class SwiGLU(torch.nn.Module):
    def __init__(self, reuse):
        super().__init__()
        self.reuse = reuse

    def forward(self, gate, value):
        return Gated.apply(gate.contiguous(), value.contiguous(), self.reuse)


def inputs():
    return torch.randn(4, 8), torch.randn(4, 8)


def case():
    return SwiGLU(True), inputs()


def fixed():
    return SwiGLU(False), inputs()
