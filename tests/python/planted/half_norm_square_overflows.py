"""A root-mean-square norm squares its input in float16. Past 256 the square is infinite, and the whole row
comes out as zeros: finite, and wrong. Inputs of size one show nothing; inputs 100 times larger do."""

import torch

EXPECT = {"verdict": "warn", "contract": ["values", "parity"], "needs": "nothing"}


class Norm(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(8))
        self.repaired = repaired

    def forward(self, x):
        wide = x.float() if self.repaired else x
        return (wide * (wide.square().mean(-1, keepdim=True) + 1e-5).rsqrt() * self.gain).to(x.dtype)


def case():
    return Norm(False).half(), (torch.randn(4, 16, 8).half(),)


def fixed():
    return Norm(True).half(), (torch.randn(4, 16, 8).half(),)
