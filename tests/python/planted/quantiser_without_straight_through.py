"""A hard gate is a comparison with no estimator. No gradient reaches the weights or the input."""

import torch
from torch import nn

EXPECT = {"verdict": "fail", "contract": ["tape", "gradient"], "needs": "nothing"}


class Layer(nn.Module):
    def __init__(self, repaired):
        super().__init__()
        self.linear = nn.Linear(6, 7)
        self.repaired = repaired

    def forward(self, x):
        h = self.linear(x)
        return h.tanh() if self.repaired else h.sign()


def case():
    return Layer(False), (torch.randn(4, 6),)


def fixed():
    return Layer(True), (torch.randn(4, 6),)


def faulty(make):
    """Plain PyTorch."""
    layer, inputs = make()
    before = {name: each.clone() for name, each in layer.named_parameters()}
    optimiser = torch.optim.Adam(layer.parameters(), 0.01, eps=1e-4)
    for _ in range(20):
        optimiser.zero_grad()
        (layer(*inputs) - 1).square().sum().backward()
        optimiser.step()
    return torch.equal(before["linear.weight"], layer.get_parameter("linear.weight"))
