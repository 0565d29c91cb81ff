"""Attention weights are mixed across heads after the softmax, and the result is assigned to a name that is
not read again. The mixing matrix never trains."""

import torch

EXPECT = {"verdict": "fail", "contract": "tape", "needs": "nothing"}


class MixedAttention(torch.nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.qkv = torch.nn.Linear(8, 24)
        self.mix = torch.nn.Parameter(torch.randn(2, 2))
        self.repaired = repaired

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, 4)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT / 2).softmax(-1)
        mixed = torch.einsum("gh,bhij->bgij", self.mix, weights)
        return ((mixed if self.repaired else weights) @ v).transpose(1, 2).flatten(2)


def case():
    return MixedAttention(False), (torch.randn(2, 5, 8),)


def fixed():
    return MixedAttention(True), (torch.randn(2, 5, 8),)
