"""A correct attention layer that keeps a detached copy of its last weights, and counts its calls."""

import torch

EXPECT = {"verdict": "pass"}


class Inspectable(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.query = torch.nn.Linear(4, 4)
        self.causal = torch.ones(5, 5, dtype=torch.bool).triu(1)
        self.calls, self.history = 0, []

    def forward(self, x):
        weights = (self.query(x) @ x.T).masked_fill(self.causal, -torch.inf).softmax(-1)
        self.last_weights = weights.detach()
        self.calls += 1
        self.history.append(weights.detach().numpy().max(1))
        return weights @ x


def case():
    return Inspectable(), (torch.randn(5, 4),)
