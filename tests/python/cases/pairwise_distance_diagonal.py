"""Pairwise distances by a square root: the diagonal is exactly zero, and its gradient is NaN."""

import torch

EXPECT = {"verdict": "fail", "contract": "finite", "tensor": "input0"}


class Distances(torch.nn.Module):
    def __init__(self, floor):
        super().__init__()
        self.floor = floor

    def forward(self, x):
        return ((x[:, None] - x).square().sum(-1) + self.floor).sqrt()


def case():
    return Distances(0.0), (torch.randn(5, 3),)


def fixed():
    return Distances(1e-12), (torch.randn(5, 3),)
