"""A correct rotary embedding whose table is a plain attribute, made by the first forward that needs it."""

import torch

EXPECT = {"verdict": "pass"}


class Rotary(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.register_buffer("frequencies", 100.0 ** -(torch.arange(0, width, 2) / width), persistent=False)
        self.project = torch.nn.Linear(width, width)
        self.table = None

    def forward(self, x):
        if self.table is None or len(self.table) < len(x):
            angles = torch.outer(torch.arange(len(x)).float(), self.frequencies.float())
            self.table = torch.polar(torch.ones_like(angles), angles)
        pairs = torch.view_as_complex(self.project(x).float().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * self.table[: len(x)]).flatten(-2).type_as(x)


def case():
    return Rotary(6), (torch.randn(5, 6),)
