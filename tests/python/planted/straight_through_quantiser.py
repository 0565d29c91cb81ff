"""A correct quantiser. It passes the gradient straight through the choice of a code, and its commitment
loss has a true gradient."""

import gradgate
import torch

EXPECT = {"verdict": "pass", "verified": "gradient"}


class Quantiser(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("codes", torch.randn(6, 4))

    def forward(self, x):
        chosen = self.codes[(x.detach()[:, None] - self.codes).square().sum(-1).argmin(1)]
        return x + (chosen - x).detach(), (x - chosen).square().mean()


def case():
    return Quantiser(), (torch.randn(12, 4),)


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).surrogate("straight-through")
