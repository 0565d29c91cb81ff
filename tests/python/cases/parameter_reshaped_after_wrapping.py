"""A parameter is reshaped after it is wrapped, so the attribute is a plain result and is never registered."""

import torch

EXPECT = {"verdict": "fail", "contract": "surface"}


class ClassToken(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.token = self.make_token()
        self.mix = torch.nn.Linear(4, 4)

    def make_token(self):
        return torch.nn.Parameter(torch.randn(4)).unsqueeze(0)

    def forward(self, x):
        return self.mix(torch.cat([self.token, x]))


class FixedClassToken(ClassToken):
    def make_token(self):
        return torch.nn.Parameter(torch.randn(4).unsqueeze(0))


def case():
    return ClassToken(), (torch.randn(3, 4),)


def fixed():
    return FixedClassToken(), (torch.randn(3, 4),)
