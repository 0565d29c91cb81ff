"""A correct block that runs under bfloat16 autocast."""

import torch

EXPECT = {"verdict": "pass"}


class Mixed(torch.nn.Sequential):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return super().forward(x).float()


def case():
    return Mixed(torch.nn.Linear(4, 8), torch.nn.GELU(), torch.nn.Linear(8, 2)), (torch.randn(3, 4),)
