"""Forward wraps a masked weight in a new Parameter, which cuts it off from the registered one."""

import torch

EXPECT = {"verdict": "fail", "contract": "tape", "tensor": "weight"}


class FixedMasked(torch.nn.Linear):
    def masked(self):
        return self.weight.tril()

    def forward(self, x):
        return torch.nn.functional.linear(x, self.masked(), self.bias)


class Masked(FixedMasked):
    def masked(self):
        return torch.nn.Parameter(super().masked())


def case():
    return Masked(4, 4), (torch.randn(3, 4),)


def fixed():
    return FixedMasked(4, 4), (torch.randn(3, 4),)
