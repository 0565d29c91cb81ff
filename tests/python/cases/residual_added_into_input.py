"""A position embedding that is added with +=, so the caller's tensor changes."""

import torch

EXPECT = {"verdict": "fail", "contract": "purity", "tensor": "input0"}


class FixedPositions(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Parameter(torch.randn(5, 4))

    def forward(self, x):
        return x + self.table


class Positions(FixedPositions):
    def forward(self, x):
        x += self.table
        return x


def case():
    return Positions(), (torch.randn(2, 5, 4),)


def fixed():
    return FixedPositions(), (torch.randn(2, 5, 4),)
