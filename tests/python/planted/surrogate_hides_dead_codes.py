"""Learnable levels never get a gradient, behind a straight-through output. A surrogate that names no
tensor does not excuse that."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "tape", "tensor": "levels", "needs": "nothing"}


class Levels(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.levels = torch.nn.Parameter(torch.linspace(-1, 1, 5))

    def forward(self, x):
        nearest = self.levels[(x[..., None] - self.levels).abs().argmin(-1)]
        return x + (nearest - x).detach()


def case():
    return Levels(), (torch.randn(3, 4),)


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).surrogate("straight-through")
