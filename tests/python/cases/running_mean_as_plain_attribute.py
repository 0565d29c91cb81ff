"""A running mean that starts at zero in a plain attribute: the same in every new instance, but never
saved."""

import torch

EXPECT = {"verdict": "fail", "contract": "serialize"}


class Centre(torch.nn.Module):
    def __init__(self, registered):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(4))
        if registered:
            self.register_buffer("mean", torch.zeros(4))
        else:
            self.mean = torch.zeros(4)

    def forward(self, x):
        if not self.training:
            return (x - self.mean) * self.gain
        self.mean = 0.9 * self.mean + 0.1 * x.detach().mean(0)
        return (x - x.mean(0)) * self.gain


def case():
    return Centre(False), (torch.randn(6, 4) + 2,)


def fixed():
    return Centre(True), (torch.randn(6, 4) + 2,)
