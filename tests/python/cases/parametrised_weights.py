"""Correct layers under PyTorch's own weight normalisation and orthogonal parametrisation."""

import torch
from torch.nn.utils import parametrizations

EXPECT = {"verdict": "pass"}


def case():
    normalised = parametrizations.weight_norm(torch.nn.Linear(4, 4))
    orthogonal = parametrizations.orthogonal(torch.nn.Linear(4, 4))
    return torch.nn.Sequential(normalised, torch.nn.Tanh(), orthogonal), (torch.randn(3, 4),)
