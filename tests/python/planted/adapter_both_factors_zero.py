"""Both factors of a low-rank adapter are left at zero, because their initialiser is never called. Each
one's gradient is a multiple of the other, so neither ever moves. At any jittered point the layer is
healthy."""

import torch

EXPECT = {"verdict": "fail", "contract": "training", "needs": "nothing"}


class Adapted(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.base = torch.nn.Linear(8, 6).requires_grad_(False)
        self.down = torch.nn.Parameter(torch.randn(2, 8) / 3 if repaired else torch.zeros(2, 8))
        self.up = torch.nn.Parameter(torch.zeros(6, 2))

    def forward(self, x):
        return self.base(x) + x @ self.down.T @ self.up.T


def case():
    return Adapted(False), (torch.randn(4, 8),)


def fixed():
    return Adapted(True), (torch.randn(4, 8),)
