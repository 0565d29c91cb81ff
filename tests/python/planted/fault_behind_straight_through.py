"""A quantiser has a meant straight-through output and a true fault beside it: the moving average
overwrites the codes, through .data, after the distances saved them."""

import gradgate
import torch

EXPECT = {"verdict": "fail", "contract": "gradient", "needs": "nothing"}


class Quantiser(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("codes", torch.randn(5, 4))

    def forward(self, x):
        scores = x @ self.codes.T
        chosen = self.codes[scores.argmax(-1)]
        if self.training:
            self.codes.data.lerp_(x.detach()[:5], 0.5)
        return x + (chosen - x).detach(), scores.logsumexp(-1).mean()


def case():
    return Quantiser(), (torch.randn(8, 4),)


def declared():
    layer, inputs = case()
    return gradgate.layer(layer, *inputs).surrogate("straight-through")
