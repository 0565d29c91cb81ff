"""A correct stack of lazy layers, whose shapes come from the first input or from a checkpoint."""

import torch

EXPECT = {"verdict": "pass"}


def case():
    layers = torch.nn.LazyConv1d(3, 2), torch.nn.LazyBatchNorm1d(), torch.nn.Flatten(), torch.nn.LazyLinear(2)
    return torch.nn.Sequential(*layers), (torch.randn(4, 2, 5),)
