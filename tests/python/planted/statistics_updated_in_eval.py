"""A quantiser moves its codes to the running mean of its inputs, and keeps updating that mean in eval
mode. Validation data then changes the model."""

import torch

EXPECT = {"verdict": "warn", "contract": "purity", "tensor": "centre", "needs": "nothing"}


class Quantiser(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.register_buffer("codes", torch.randn(6, 4))
        self.register_buffer("centre", torch.zeros(4))
        self.repaired = repaired

    def forward(self, x):
        if self.training or not self.repaired:
            self.centre = self.centre.lerp(x.detach().mean(0), 0.1)
        codes = self.codes + self.centre
        chosen = codes[(x.detach()[:, None] - codes).square().sum(-1).argmin(1)]
        return x + (chosen - x).detach() if self.training else chosen


def case():
    return Quantiser(False), (torch.randn(12, 4),)


def fixed():
    return Quantiser(True), (torch.randn(12, 4),)
