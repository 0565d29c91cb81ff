"""A lambda stored on the module refers to self, so a deep copy goes on using the original's weights."""

import torch

EXPECT = {"verdict": "fail", "contract": "clone"}


class Gated(torch.nn.Module):
    def __init__(self, use_lambda):
        super().__init__()
        self.gate = torch.nn.Linear(4, 4)
        self.activate = (lambda x: self.gated(x)) if use_lambda else self.gated

    def gated(self, x):
        return self.gate(x).sigmoid()

    def forward(self, x):
        return x * self.activate(x)


def case():
    return Gated(True), (torch.randn(3, 4),)


def fixed():
    return Gated(False), (torch.randn(3, 4),)
