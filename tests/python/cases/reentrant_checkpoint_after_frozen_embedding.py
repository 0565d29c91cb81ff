"""Reentrant checkpointing after a frozen embedding: no input of the block asks for a gradient,
so its own weights get none."""

import warnings

import torch
from torch.utils.checkpoint import checkpoint

EXPECT = {"verdict": "fail", "contract": "tape", "tensor": "block.weight"}


class Tuned(torch.nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.embed = torch.nn.Embedding(7, 4).requires_grad_(False)
        self.block = torch.nn.Linear(4, 4)
        self.head = torch.nn.Linear(4, 2)
        self.reentrant = reentrant

    def forward(self, ids):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return self.head(checkpoint(self.block, self.embed(ids), use_reentrant=self.reentrant).tanh())


def case():
    return Tuned(True), (torch.randint(7, (2, 3)),)


def fixed():
    return Tuned(False), (torch.randint(7, (2, 3)),)
