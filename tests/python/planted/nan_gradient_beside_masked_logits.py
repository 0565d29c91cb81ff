"""A square root at zero makes every gradient NaN.
Some logits are masked to minus infinity, which is no excuse for it."""

import torch

EXPECT = {"verdict": "fail", "contract": "finite", "needs": "nothing"}


class Head(torch.nn.Linear):
    def __init__(self, floor):
        super().__init__(4, 6)
        self.floor = floor

    def forward(self, x):
        logits = super().forward(x)
        return (logits + (logits * 0 + self.floor).sqrt()).masked_fill(torch.arange(6) >= 4, -torch.inf)


def case():
    return Head(0.0), (torch.randn(2, 4),)


def fixed():
    return Head(1e-6), (torch.randn(2, 4),)
