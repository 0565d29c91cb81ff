"""A correct checkpointed branch with dropout."""

import gradgate
import torch
from torch.utils.checkpoint import checkpoint

EXPECT = {"verdict": "pass"}


class Branch(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.randn(6))

    def forward(self, x):
        return checkpoint(
            lambda x: torch.nn.functional.dropout((x * self.gain).sin(), 0.3, self.training),
            x,
            use_reentrant=False,
        )


def case():
    return Branch(), (torch.randn(4, 6),)


@gradgate.tags("pipeline")
def declared():
    return case()
