"""A router returns its balance loss detached, so adding it to the training loss changes nothing."""

import torch

EXPECT = {"verdict": "warn", "contract": "tape", "needs": "nothing"}


class Mixture(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.gate, self.experts = torch.nn.Linear(4, 3), torch.nn.Linear(4, 3)
        self.repaired = repaired

    def forward(self, x):
        shares = self.gate(x).softmax(-1)
        balance = shares.mean(0).square().sum()
        return shares * self.experts(x), balance if self.repaired else balance.detach()


def case():
    return Mixture(False), (torch.randn(5, 4),)


def fixed():
    return Mixture(True), (torch.randn(5, 4),)
