"""Correct layers that a GPU is apt to make fail. GPU names the device, which is the mock's by default."""

import os

import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import rnn

GPU = os.environ.get("GPU", "gpu")

torch.set_float32_matmul_precision("high")  # As many training scripts do.


def case_products():
    return nn.Sequential(nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 4)), (torch.randn(8, 16),)


def case_probabilities():
    return nn.BCELoss(), (torch.rand(3, 4) * 0.8 + 0.1, torch.rand(3, 4) * 0.8 + 0.1)


class Positions(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(7, 4), nn.Embedding(8, 4)

    def forward(self, ids):
        return self.tokens(ids) + self.positions(torch.arange(ids.shape[1], device=ids.device))


def case_positions_built_on_the_host():
    return Positions(), (torch.randint(7, (2, 5)),)


def case_positions_built_on_the_device():
    return Positions().to(GPU), (torch.randint(7, (2, 5)).to(GPU),)


def case_draws():
    def draws(x):
        shuffled = x[torch.randperm(len(x), device=x.device)].sin()
        sampled = x[torch.randint(len(x), (len(x),), device=x.device)]
        gamma = torch.distributions.Gamma(torch.ones_like(x) * 2, 1.0).sample()
        return x * torch.rand_like(x), shuffled, x * sampled, x * gamma, functional.dropout(x, 0.3)

    return draws, (torch.randn(6, 3),)


class Encoder(nn.Module):
    def __init__(self, to_host=False):
        super().__init__()
        self.recurrence, self.to_host = nn.RNN(3, 2), to_host

    def forward(self, x, lengths):
        packed = rnn.pack_padded_sequence(x, lengths.cpu() if self.to_host else lengths, enforce_sorted=False)
        return self.recurrence(packed)[1]


def case_lengths():
    return Encoder(), (torch.randn(4, 2, 3), torch.tensor([2, 4]))


def case_lengths_moved_back():
    return Encoder(to_host=True), (torch.randn(4, 2, 3), torch.tensor([2, 4]))


def case_packed():
    return nn.RNN(3, 2), (rnn.pack_sequence([torch.randn(4, 3), torch.randn(2, 3)]),)
