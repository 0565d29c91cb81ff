"""A correct encoder that samples by the reparameterisation trick, after noise from NumPy and random."""

import random

import numpy as np
import torch

EXPECT = {"verdict": "pass"}


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.moments = torch.nn.Linear(4, 6)

    def forward(self, x):
        x = x * random.uniform(0.5, 1.5) + torch.from_numpy(np.random.randn(4)).to(x)
        mean, log_scale = self.moments(x).chunk(2, -1)
        posterior = torch.distributions.Normal(mean, log_scale.exp())
        return posterior.rsample(), posterior


def case():
    return Encoder(), (torch.randn(3, 4),)
