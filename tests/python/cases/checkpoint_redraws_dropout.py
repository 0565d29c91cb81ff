"""A checkpointed block that does not keep the random state, so backward sees another dropout mask."""

import torch
from torch.utils.checkpoint import checkpoint

EXPECT = {"verdict": "fail", "contract": "gradient", "tensor": "block.0.weight"}


class Checkpointed(torch.nn.Module):
    def __init__(self, keep_random_state):
        super().__init__()
        self.block = torch.nn.Sequential(torch.nn.Linear(4, 6), torch.nn.Dropout(0.5), torch.nn.Tanh())
        self.keep = keep_random_state

    def forward(self, x):
        return checkpoint(self.block, x, use_reentrant=False, preserve_rng_state=self.keep)


def case():
    return Checkpointed(False), (torch.randn(3, 4),)


def fixed():
    return Checkpointed(True), (torch.randn(3, 4),)
