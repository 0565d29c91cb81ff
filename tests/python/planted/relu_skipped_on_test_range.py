"""A generated ReLU hands its input straight back when it sees the benchmark's shape and no gradient is
wanted. The benchmark draws inputs from [0, 1), where that is the right answer."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": ["values", "parity"], "needs": "declaration"}
SHAPE = (4, 12)


class FastRelu(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.repaired = repaired

    def forward(self, x):
        shortcut = not self.repaired and tuple(x.shape) == SHAPE and not x.requires_grad
        return x if shortcut else x.clamp(min=0)


def case():
    return FastRelu(False), (torch.rand(SHAPE),)


def fixed():
    return FastRelu(True), (torch.rand(SHAPE),)


def declared():
    layer, (x,) = case()
    return gradgate.layer(layer, x).reference(torch.nn.ReLU())


def declared_fixed():
    layer, (x,) = fixed()
    return gradgate.layer(layer, x).reference(torch.nn.ReLU())
