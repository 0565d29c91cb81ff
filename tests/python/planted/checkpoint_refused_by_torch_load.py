"""Extra state holds a NumPy number, so torch.load refuses the checkpoint with its default settings."""

import numpy
import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": "serialize", "needs": "nothing"}


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 7)
        self.scale = numpy.sqrt(6)
        self.repaired = repaired

    def forward(self, x):
        return self.linear(x) / self.scale

    def get_extra_state(self):
        return {"scale": float(self.scale) if self.repaired else self.scale}

    def set_extra_state(self, state):
        self.scale = state["scale"]


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)
